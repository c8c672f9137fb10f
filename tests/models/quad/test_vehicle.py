import numpy as np
import pytest

from fmusmith_models.quad import Quad
from support import Fmu

WHEELBASE, TRACK = 1.13, 0.8


@pytest.mark.parametrize("speed", [3.0, -1.5])
@pytest.mark.parametrize("steering", [0.4, -0.2])
def test_every_wheel_rolls_round_the_same_centre(steering, speed):
    x, y, heading = start = (3.0, -2.0, 0.7)
    quad = Fmu(Quad).start(tolerance=1e-10, initial_pose=start, initial_speed=speed).step(0.5, 8, steering=steering)
    radius = WHEELBASE / np.tan(steering)
    rate = speed / radius
    end = heading + 4 * rate
    expected = (x + radius * (np.sin(end) - np.sin(heading)), y - radius * (np.cos(end) - np.cos(heading)), end)
    assert quad["pose"] == pytest.approx(expected, abs=1e-7)

    rear_radii = radius + np.array([-TRACK, TRACK]) / 2
    assert quad["wheel_steering"] == pytest.approx(np.arctan(WHEELBASE / rear_radii))
    left, right = 1 / np.tan(quad["wheel_steering"])
    assert right - left == pytest.approx(TRACK / WHEELBASE)
    front_radii = np.sign(radius) * np.hypot(rear_radii, WHEELBASE)
    assert quad["wheel_speed"] == pytest.approx(rate * np.r_[front_radii, rear_radii])
    assert (quad["yaw_rate"], quad["lateral_acceleration"]) == pytest.approx((rate, speed**2 / radius))


def test_straight_ahead_it_covers_half_a_t_squared(backend):
    quad = Fmu(Quad, backend).start(initial_speed=1.0).step(1.0, 3, acceleration=-2.0)
    assert quad["pose"] == pytest.approx([3 - 9, 0, 0])
    assert quad["wheel_speed"] == pytest.approx([-5] * 4)
    assert quad["longitudinal_acceleration"] == -2


def test_the_steering_saturates_at_the_lock():
    assert Fmu(Quad).start().step(0.1, steering=-2.0)["steering_angle"] == pytest.approx(-np.radians(30))


def test_a_lag_brings_the_wheels_round_exponentially():
    quad = Fmu(Quad).start(steering_lag=0.2, initial_steering=-0.1).step(0.3, steering=0.4)
    assert quad["steering_angle"] == pytest.approx(0.4 - 0.5 * np.exp(-1.5), abs=1e-5)
