"""Tells whether scans arrive one period after the pose that they were taken from, as most masters deliver them.

Two scans in a row show how the laser moved between them. While the vehicle's speed or turn rate changes, that motion
fits either the poses that came with the scans or the poses of one period before.
"""

import math

from fmusmith_models.quad.geometry import Floats, into_frame, magnitude, pose_in
from fmusmith_models.quad.navigation.grid import Laser, Scan, hit_of, laser_at

BEAMS_COMPARED = 45
# Standard errors by which lateness must fit better before it is believed.
SIGNIFICANCE = 4.0


def _misfit(scan: Scan, old_ranges: Floats, aperture: float, beam: int, laser: Laser, old_laser: Laser) -> float:
    """How far a beam's hit lies from the surface in the old scan; infinite where that scan cannot tell."""
    x, y = hit_of(scan, laser, beam)
    ahead, left = into_frame(x - old_laser[0], y - old_laser[1], old_laser[2], old_laser[3])
    position = (math.atan2(left, ahead) / aperture + 0.5) * (len(old_ranges) - 1)
    if not (x > 0 and 0 <= position < len(old_ranges) - 1):
        return math.inf
    before, after = old_ranges[int(position)], old_ranges[int(position) + 1]
    if not abs(after - before) < 0.1 * before:
        return math.inf
    return math.fabs(before + (after - before) * (position - int(position)) - magnitude(ahead, left))


def weigh(evidence: Floats, scan: Scan, old_ranges: Floats, aperture: float, poses: Floats, cap: float) -> bool:
    """Adds to the sum and the sum of squares in `evidence`, and gives the verdict so far.

    The rows of `poses` are this scan's pose and the one before it, then the same two for the old scan.
    """
    lasers = [laser_at(scan, pose_in(poses, row)) for row in range(4)]
    for beam in range(0, len(old_ranges), max(len(old_ranges) // BEAMS_COMPARED, 1)):
        on_time = _misfit(scan, old_ranges, aperture, beam, lasers[0], lasers[2])
        late = _misfit(scan, old_ranges, aperture, beam, lasers[1], lasers[3])
        if max(on_time, late) < cap:
            evidence[0] += on_time - late
            evidence[1] += (on_time - late) ** 2
    return bool(evidence[0] > SIGNIFICANCE * math.sqrt(evidence[1]))
