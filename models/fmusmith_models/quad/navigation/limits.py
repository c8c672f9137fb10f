"""What the navigator knows of its vehicle, and the lengths that follow from it."""

from typing import NamedTuple

# The speed loop closes this share of its error in a period, which stays stable behind a master's delay of one more.
SPEED_GAIN = 0.4
# Plans leave this share of the lock and of the brakes unused, for corrections.
LOCK_RESERVE = 0.08
BRAKE_RESERVE = 0.3


class Limits(NamedTuple):
    wheelbase: float
    length: float
    width: float
    steering: float
    steering_rate: float
    speed: float
    reverse_speed: float
    acceleration: float
    lateral_acceleration: float
    margin: float
    period: float


def comfort(limits: Limits) -> float:
    """The clearance beyond which an obstacle no longer matters."""
    return limits.width + limits.margin


def crowding(limits: Limits, clearance: float) -> float:
    """The extra cost of a metre driven at this clearance."""
    return 2.0 * max(1 - clearance / comfort(limits), 0.0) ** 2


def gentle_stop(limits: Limits, speed: float) -> float:
    """The distance of a planned stop."""
    return speed * speed / (2 * (1 - BRAKE_RESERVE) * limits.acceleration) + abs(speed) * limits.period / SPEED_GAIN


def is_standing(limits: Limits, speed: float) -> bool:
    return abs(speed) < min(0.02 * limits.length, 0.02 * limits.speed)
