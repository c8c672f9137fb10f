"""Which component is the vehicle, its laser and its navigator. They are known by their variables, not their classes."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fmusmith_harness.planning.members import Member
from fmusmith_harness.planning.plan import Plan

VEHICLE = ("initial_pose[3]", "initial_speed", "initial_steering", "wheelbase", "track", "length", "width")
VEHICLE_SIGNALS = ("pose", "speed", "steering_angle", "longitudinal_acceleration", "wheel_steering", "wheel_speed")


@dataclass(frozen=True)
class Roles:
    """The names of the components. `map_holder` is one that has the whole map as its parameters."""

    vehicle: str
    laser: str | None
    pilot: str | None
    map_holder: str | None

    @classmethod
    def of(cls, plan: Plan) -> Self | None:
        def first(*names: str) -> str | None:
            return next((m.name for m in plan.members.values() if all(has(m, name) for name in names)), None)

        vehicle = first(*VEHICLE, *VEHICLE_SIGNALS, "max_steering", "acceleration")
        laser = first("aperture", "max_range", "mount_offset", "range", "border")
        map_holder = first("pose", "border", "circles", "boxes")
        return cls(vehicle, laser, first("pose", "goal", "goal_radius"), map_holder) if vehicle else None

    def field(self, plan: Plan) -> dict[str, Any]:
        """The fields of a map, as far as the components have them."""
        found: dict[str, Any] = {"start": _array(plan.members[self.vehicle], "initial_pose").tolist()}
        if self.pilot:
            found["goal"] = _array(plan.members[self.pilot], "goal").tolist()
        if self.map_holder:
            border, circles, boxes = (_array(plan.members[self.map_holder], n) for n in ("border", "circles", "boxes"))
            circles, boxes = circles.reshape(-1, 3), boxes.reshape(-1, 5)
            found["border"] = border.tolist()
            found["circles"] = circles[circles[:, 2] > 0].tolist()
            found["boxes"] = boxes[boxes[:, 2:4].min(axis=1) > 0].tolist()
        return found

    def agrees(self, plan: Plan) -> bool:
        """Whether all who have a goal have the same one, and all who have the map."""
        copies = [
            [_array(member, name) for member in sharing(plan, name)] for name in ("goal", "border", "circles", "boxes")
        ]
        return all(np.array_equal(arrays[0], other) for arrays in copies for other in arrays)

    def mapped(self, plan: Plan) -> set[str]:
        """The settings that a map file gives."""
        names = {f"{self.vehicle}.initial_pose"} | {f"{member.name}.goal" for member in sharing(plan, "goal")}
        parts = ("border", "circles", "boxes", "max_circles", "max_boxes")
        return names | {f"{member.name}.{part}" for member in sharing(plan, "border") for part in parts}


def has(member: Member, name: str) -> bool:
    return name in member.fmu.variables or name in member.fmu.arrays


def sharing(plan: Plan, name: str) -> list[Member]:
    """The quad's components that each have their own copy of a setting."""
    return [member for member in plan.members.values() if has(member, name) and has(member, "pose")]


def _array(member: Member, name: str) -> np.ndarray:
    return np.array([member.value_of(variable.name) for variable in member.fmu.select(name)], dtype=float)
