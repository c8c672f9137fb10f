"""Joints. One whose child has no place yet gives it a place; one between two placed bodies closes a loop."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from fmusmith.math import (
    Matrix,
    Scalar,
    Vector,
    array,
    atan2,
    cos,
    cross,
    eye,
    jacobian,
    quaternion_rate,
    rotation_about,
    rotation_from_quaternion,
    rotation_x,
    rotation_y,
    rotation_z,
    sin,
    wrap_angle,
)
from fmusmith.support.errors import InputError
from fmusmith_models.multibody.coordinates import Speed
from fmusmith_models.multibody.elements import Constraint, Element
from fmusmith_models.multibody.frames import ORIGIN, Frame, Load, force_pair, moment_pair
from fmusmith_models.multibody.shapes import perpendiculars

NEARLY_HALF_A_TURN = 3.0
Kind = Literal["weld", "revolute", "prismatic", "universal", "spherical", "free"]
# The numbers of coordinates that a joint may have, and its number of speeds.
SIZES: dict[Kind, tuple[tuple[int, ...], int]] = {
    "weld": ((0,), 0),
    "revolute": ((1,), 1),
    "prismatic": ((1,), 1),
    "universal": ((2,), 2),
    "spherical": ((3, 4), 3),
    "free": ((6, 7), 6),
}


@dataclass(frozen=True)
class JointGeometry:
    """`mount` is the joint's frame on the parent."""

    name: str
    kind: Kind
    mount: Frame
    axes: list[Vector]


class Joint(Element):
    """`frame` is the joint's frame on the child."""

    def __init__(self, layout: JointGeometry, frame: Frame, position: Vector, rate: Vector) -> None:
        super().__init__(layout.name, *(v[0] if len(v) == 1 else v for v in (position, rate)))
        self.layout, self.frame = layout, frame


class TreeJoint(Joint):
    def __init__(self, layout: JointGeometry, frame: Frame, position: Vector, speeds: list[Speed]) -> None:
        super().__init__(layout, frame, position, array([speed.symbol for speed in speeds]))
        self.speeds = speeds

    def shortfall(self, needed: Load) -> Vector:
        """For each speed, the effort that the child needs beyond what acts in the joint."""
        speeds = array([speed.symbol for speed in self.speeds])
        along = needed.force @ jacobian(self.frame.slide, speeds) + needed.moment @ jacobian(self.frame.spin, speeds)
        return along - self.effort


class Movement(NamedTuple):
    """How a joint's child stands and moves relative to its mount, and the derivatives of its coordinates."""

    slopes: Vector
    offset: Vector = ORIGIN
    rotation: Matrix | None = None
    spin: Vector = ORIGIN
    slide: Vector = ORIGIN


def movement(layout: JointGeometry, q: Vector, u: Vector) -> Movement:
    axes = layout.axes
    match layout.kind:
        case "weld":
            return Movement(u)
        case "revolute":
            return Movement(u, rotation=rotation_about(axes[0], q[0]), spin=axes[0] * u[0])
        case "prismatic":
            return Movement(u, offset=axes[0] * q[0], slide=axes[0] * u[0])
        case "universal":
            first, second = rotation_about(axes[0], q[0]), rotation_about(axes[1], q[1])
            return Movement(u, rotation=first @ second, spin=second.T @ axes[0] * u[0] + axes[1] * u[1])
        case "spherical":
            rotation, slopes = _attitude(q, u)
            return Movement(slopes, rotation=rotation, spin=u)
        case "free":
            rotation, slopes = _attitude(q[3:], u[3:])
            return Movement([*(rotation @ u[:3]), *slopes], q[:3], rotation, spin=u[3:], slide=u[:3])


def _attitude(q: Vector, spin: Vector) -> tuple[Matrix, Vector]:
    """From a quaternion, or from yaw, pitch and roll."""
    if len(q) == 4:
        return rotation_from_quaternion(q), quaternion_rate(q, spin)
    yaw, pitch, roll = q
    level = rotation_x(roll) @ spin
    yaw_rate = level[2] / cos(pitch)
    rotation = rotation_z(yaw) @ (rotation_y(pitch) @ rotation_x(roll))
    return rotation, array([yaw_rate, level[1], level[0] + yaw_rate * sin(pitch)])


class LoopJoint(Joint):
    """It has no coordinates: its position follows from those of the others."""

    def __init__(self, layout: JointGeometry, frame: Frame) -> None:
        if layout.kind == "free":
            raise InputError(f'joint "{layout.name}": its child has a place already, so a free joint adds nothing')
        self.layout, self.frame = layout, frame
        offset = frame.locate(ORIGIN, layout.mount)
        axis = layout.axes[0] if layout.axes else array([0.0, 0.0, 1.0])
        first, second = perpendiculars(axis)
        held = [first, second] if layout.kind == "prismatic" else eye(3)
        self.constraints = [Constraint(self._label, self._pushing(d, offset), d @ offset) for d in held]
        # Each pair is a direction of the parent and one of the child that keep their angle.
        pairs = {
            "spherical": [],
            "universal": [(axis, layout.axes[-1])] if layout.axes else [],
            "revolute": [(first, axis), (second, axis)],
        }.get(layout.kind, [(first, axis), (second, axis), (first, second)])
        for own, other in pairs:
            turned = frame.express(other, layout.mount)
            error = own @ turned - (own @ other if layout.kind == "universal" else 0.0)
            self.constraints.append(Constraint(self._label, self._twisting(cross(turned, own)), error, True))
        self.requirements: list[tuple[Any, str]] = []
        position, self.drives = [], []
        if layout.kind == "revolute":
            turned = frame.express(first, layout.mount)
            position, self.drives = [atan2(second @ turned, first @ turned)], [self._twisting(axis)]
        elif layout.kind == "prismatic":
            position, self.drives = [axis @ offset], [self._pushing(axis, offset)]
        elif layout.kind == "spherical":
            self.drives = [moment_pair(frame, direction, layout.mount) for direction in eye(3)]
        super().__init__(layout, frame, array(position), array([sum(x.power for x in d) for d in self.drives]))

    @property
    def _label(self) -> str:
        return f'joint "{self.layout.name}"'

    def _pushing(self, direction: Vector, offset: Vector) -> list[Load]:
        return force_pair(self.layout.mount, offset, -direction, self.frame)

    def _twisting(self, direction: Vector) -> list[Load]:
        return moment_pair(self.layout.mount, -direction, self.frame)

    def actuation(self) -> list[Load]:
        efforts = array([self.effort]).ravel()
        return [load.times(effort) for effort, drive in zip(efforts, self.drives) for load in drive]

    def position_near(self, middle: Scalar | Vector) -> Scalar | Vector:
        """An angle that follows from the bodies' attitudes counts no turns."""
        if self.layout.kind != "revolute":
            return super().position_near(middle)
        turned = wrap_angle(self.position - middle)
        message = (
            f"{self._label} closes a loop, so it cannot turn half a turn from its spring's rest or between its stops; "
            "describe it earlier, so that another joint closes the loop"
        )
        self.requirements.append((abs(turned) < NEARLY_HALF_A_TURN, message))
        return middle + turned
