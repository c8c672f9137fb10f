"""What makes a set-up of the quad impossible, beyond the bounds of each parameter and the rules of a map."""

import math
from collections.abc import Iterator

import numpy as np

from fmusmith.support.errors import InputError
from fmusmith_harness.scenarios.quad.studio.drafts import map_of
from fmusmith_harness.scenarios.quad.studio.roles import Roles, has
from fmusmith_harness.studio.setups import Setup
from fmusmith_models.quad.geometry import box_to_map, footprint


def check_edit(roles: Roles, before: Setup, after: Setup) -> None:
    """A fault that came with the file does not stand in the way of other edits."""
    if faults := list(_faults(roles, after)):
        known = set(_faults(roles, before))
        for fault in (fault for fault in faults if fault not in known):
            raise InputError(fault)


def _faults(roles: Roles, setup: Setup) -> Iterator[str]:
    names = ("wheelbase", "track", "length", "width", "max_steering", "initial_steering")
    wheelbase, track, length, width, lock, steering = (setup.value(f"{roles.vehicle}.{name}") for name in names)
    if wheelbase > length:
        yield f"the wheelbase, {wheelbase:g} m, is longer than the body, {length:g} m; change both together"
    if track > width:
        yield f"the track, {track:g} m, is wider than the body, {width:g} m; change both together"
    if abs(steering) > lock:
        yield f"the initial steering is beyond the lock of {math.degrees(lock):g}°; lower it, or raise the lock"
    if roles.pilot and roles.laser and has(setup.plan.members[roles.pilot], "detection_distance"):
        distance = setup.value(f"{roles.pilot}.detection_distance")
        if distance > setup.value(f"{roles.laser}.max_range"):
            yield f"the laser's range is under the detection distance of {distance:g} m; change both together"
    if not (field := map_of(setup)):
        return
    for x, y, *_ in (*field.circles, *field.boxes):
        if not (0 <= x <= field.border[0] and 0 <= y <= field.border[1]):
            yield f"the obstacle at ({x:g}, {y:g}) would be outside the border; keep it inside, or delete it"
    obstacles = np.reshape(field.circles, (-1, 3)), np.reshape(field.boxes, (-1, 5))
    if box_to_map(footprint(field.start, wheelbase, length, width), np.array(field.border), *obstacles, length) <= 0:
        yield "at its start the quad would touch an obstacle or the border; leave it more room"
