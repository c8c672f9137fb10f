"""The description of a mechanism: its bodies, joints, struts and contacts."""

from collections.abc import Sequence
from typing import Any, TypedDict, TypeVar, Unpack

import numpy as np

from fmusmith.math import Matrix, Scalar, Vector, array, is_zero, norm, rotation_y, zeros
from fmusmith.support.errors import InputError, suggest
from fmusmith_models.multibody.bodies import Body, frame_of
from fmusmith_models.multibody.contacts import Contact, Disc, Skid
from fmusmith_models.multibody.coordinates import Unknowns
from fmusmith_models.multibody.elements import Constraint, Element
from fmusmith_models.multibody.frames import ORIGIN, Frame, Load, Y, triple
from fmusmith_models.multibody.joints import SIZES, Joint, JointGeometry, Kind, LoopJoint, TreeJoint, movement
from fmusmith_models.multibody.shapes import Shape
from fmusmith_models.multibody.struts import Strut, Tube
from fmusmith_models.multibody.surfaces import Plane

GRAVITY = (0.0, 0.0, -9.81)
MASSLESS = Tube()
Item = TypeVar("Item")


class JointSettings(TypedDict, total=False):
    """Where a joint is, and which of the model's signals are its motion.

    `at` is on the parent and `child_at` on the child, whose axes are the parent's at position zero. `position` and
    `rate` are states. Leave `rate` out where the constraints decide it. With `acceleration`, all three are any
    signals and the motion is prescribed. `keep_start` spares the joint when the mechanism is assembled.
    """

    at: Vector
    child_at: Vector
    position: Any
    rate: Any
    acceleration: Any
    keep_start: bool


class Mechanism:
    """Each method adds one thing and returns it. Names are for messages, for results and for drawing."""

    def __init__(self, gravity: Vector = GRAVITY) -> None:
        self.world = Frame(None)
        self.world.gravity = triple(gravity, "gravity")
        self.unknowns = Unknowns()
        self.bodies: dict[str, Body] = {}
        self.joints: dict[str, Joint] = {}
        self.struts: dict[str, Strut] = {}
        self.contacts: dict[str, Contact] = {}
        self.loads: list[Load] = []

    @property
    def constraints(self) -> list[Constraint]:
        owners: list[LoopJoint | Contact] = [*self.loops, *self.contacts.values()]
        return [constraint for owner in owners for constraint in owner.constraints]

    @property
    def elements(self) -> dict[str, Element]:
        return {**self.joints, **self.struts}

    @property
    def loops(self) -> list[LoopJoint]:
        return [joint for joint in self.joints.values() if isinstance(joint, LoopJoint)]

    def body(
        self,
        name: str,
        mass: Scalar,
        com: Vector = ORIGIN,
        inertia: Vector | Matrix = ORIGIN,
        shapes: Sequence[Shape] = (),
    ) -> Body:
        """`inertia` is about the centre of mass, in the body's axes: three principal moments, or the tensor."""
        return _register(self.bodies, name, Body(name, mass, com, inertia, shapes))

    def revolute(
        self, name: str, parent: Body | Frame, child: Body | Frame, axis: Vector, **settings: Unpack[JointSettings]
    ) -> Joint:
        return self._join(name, "revolute", parent, child, [axis], settings)

    def prismatic(
        self, name: str, parent: Body | Frame, child: Body | Frame, axis: Vector, **settings: Unpack[JointSettings]
    ) -> Joint:
        return self._join(name, "prismatic", parent, child, [axis], settings)

    def universal(
        self,
        name: str,
        parent: Body | Frame,
        child: Body | Frame,
        axes: tuple[Vector, Vector],
        **settings: Unpack[JointSettings],
    ) -> Joint:
        """The first axis is fixed in the parent, and the second in the child."""
        return self._join(name, "universal", parent, child, list(axes), settings)

    def spherical(
        self, name: str, parent: Body | Frame, child: Body | Frame, **settings: Unpack[JointSettings]
    ) -> Joint:
        """Position: a quaternion (w, x, y, z), or yaw, pitch and roll. Rate: angular velocity in the child's axes."""
        return self._join(name, "spherical", parent, child, [], settings)

    def free(self, name: str, parent: Body | Frame, child: Body, **settings: Unpack[JointSettings]) -> Joint:
        """Position: x, y, z, then as for `spherical`. Rate: velocity, then angular velocity, in the child's axes."""
        return self._join(name, "free", parent, child, [], settings)

    def weld(self, name: str, parent: Body | Frame, child: Body | Frame, **settings: Unpack[JointSettings]) -> Joint:
        return self._join(name, "weld", parent, child, [], settings)

    def wheel(
        self,
        name: str,
        parent: Body | Frame,
        surface: Plane,
        radius: Scalar,
        mass: Scalar,
        inertia: Vector | None = None,
        **settings: Unpack[JointSettings],
    ) -> Joint:
        """A body, a revolute joint about the parent's y, and a disc, all of this name.

        `inertia` is the moment about a diameter, then about the axle; the default is a thin uniform disc's.
        """
        if "child_at" in settings:
            raise InputError(f'wheel "{name}" turns about its centre; leave child_at out')
        across, axial = (mass * radius**2 / 4, mass * radius**2 / 2) if inertia is None else inertia
        body = self.body(name, mass, inertia=[across, axial, across])
        joint = self._join(name, "revolute", parent, body, [Y], settings, hub=True)
        _register(self.contacts, name, Disc(name, joint.frame, array(Y), radius, _ground(surface), self.unknowns))
        return joint

    def disc(self, name: str, body: Body, surface: Plane, radius: Scalar, axis: Vector, at: Vector = ORIGIN) -> Contact:
        """A thin rim on any body, which rolls without slip."""
        disc = Disc(
            name, frame_of(body).fixed(at), _unit(axis, f'disc "{name}"'), radius, _ground(surface), self.unknowns
        )
        return _register(self.contacts, name, disc)

    def axle(self, left: str, right: str) -> None:
        """Says that two wheels share an axis. They split their side force by their loads."""
        first, second = (find(self.contacts, name, "wheel") for name in (left, right))
        if not (isinstance(first, Disc) and isinstance(second, Disc)) or first is second:
            raise InputError(f'an axle takes two wheels or discs, which "{left}" and "{right}" are not')
        first.share_side_force(second)

    def skid(self, name: str, body: Body, surface: Plane, at: Vector) -> Contact:
        """A point that slides without friction, as an ideal ball caster does."""
        skid = Skid(name, frame_of(body), triple(at, f'skid "{name}": at'), _ground(surface))
        return _register(self.contacts, name, skid)

    def strut(
        self,
        name: str,
        parent: Body | Frame,
        child: Body | Frame,
        *,
        at: Vector = ORIGIN,
        child_at: Vector = ORIGIN,
        barrel: Tube = MASSLESS,
        rod: Tube = MASSLESS,
    ) -> Strut:
        """Free to swing at both ends. The barrel starts at the parent's end, and the rod at the child's."""
        foot = frame_of(parent).fixed(triple(at, f'strut "{name}": at'))
        head = frame_of(child).fixed(triple(child_at, f'strut "{name}": child_at'))
        _require_new(self.elements, name)
        return _register(self.struts, name, Strut(name, foot, head, barrel, rod, self.unknowns))

    def push(
        self,
        body: Body,
        force: Vector = ORIGIN,
        moment: Vector = ORIGIN,
        *,
        at: Vector = ORIGIN,
        axes: Body | Frame | None = None,
    ) -> None:
        """A load from outside at a point of the body, in world axes unless others are given."""
        point, source = frame_of(body).fixed(at), frame_of(axes or self.world)
        force, moment = triple(force, "a force"), triple(moment, "a moment")
        self.loads.append(Load(point, source.express(force, point), source.express(moment, point)))

    def _join(
        self,
        name: str,
        kind: Kind,
        parent: Body | Frame,
        child: Body | Frame,
        axes: list[Vector],
        settings: JointSettings,
        *,
        hub: bool = False,
    ) -> Joint:
        label = f'joint "{name}"'
        for key in settings.keys() - JointSettings.__annotations__.keys():
            raise InputError(f'{label} has no setting "{key}"; {suggest(key, JointSettings.__annotations__)}')
        _require_new(self.elements, name)
        mount = frame_of(parent).fixed(triple(settings.get("at", ORIGIN), f"{label}: at"))
        child_at = triple(settings.get("child_at", ORIGIN), f"{label}: child_at")
        layout = JointGeometry(name, kind, mount, [_unit(axis, label) for axis in axes])
        if not isinstance(child, Body) or child.placed:
            if settings.keys() - {"at", "child_at"}:
                raise InputError(
                    f"{label} closes a loop, so its motion follows from the other joints'; give it only at and "
                    "child_at, or describe it earlier so that another joint closes the loop"
                )
            return _register(self.joints, name, LoopJoint(layout, frame_of(child).fixed(child_at)))
        joint = self._branch(layout, settings, hub=hub)
        child.placed = joint.frame.fixed(zeros(3) - child_at, rotation_y(joint.position) if hub else None)
        return _register(self.joints, name, joint)

    def _branch(self, layout: JointGeometry, settings: JointSettings, *, hub: bool) -> TreeJoint:
        name, (coordinate_counts, speed_count) = layout.name, SIZES[layout.kind]
        position, rate, acceleration = (_elements(settings.get(key)) for key in ("position", "rate", "acceleration"))
        if len(position) not in coordinate_counts:
            counts = " or ".join(map(str, coordinate_counts))
            raise InputError(f'joint "{name}": position= takes {counts} of the model\'s states, not {len(position)}')
        if {len(rate), len(acceleration)} - {0, speed_count} or len(acceleration) > len(rate):
            raise InputError(f'joint "{name}": rate= takes {speed_count}, and so does acceleration=, which needs it')
        blanks, keeps_start = [None] * speed_count, settings.get("keep_start", False)
        coordinates = [self.unknowns.add_coordinate(name, q, is_prescribed=bool(acceleration)) for q in position]
        speeds = [
            self.unknowns.add_speed(name, given, prescribed, keeps_start=keeps_start or prescribed is not None)
            for given, prescribed in zip(rate or blanks, acceleration or blanks)
        ]
        q = array([coordinate.stand_in for coordinate in coordinates])
        moved = movement(layout, q, array([speed.symbol for speed in speeds]))
        for coordinate, slope in zip(coordinates, moved.slopes):
            coordinate.slope = slope
        frame = Frame(layout.mount, moved.offset, None if hub else moved.rotation, moved.spin, moved.slide, hub=hub)
        return TreeJoint(layout, frame, q, speeds)


def find(items: dict[str, Item], name: str, what: str) -> Item:
    if isinstance(name, Body | Element | Contact):
        raise InputError(f'give the {what} by its name, "{name.name}"')
    if name not in items:
        raise InputError(f'the mechanism has no {what} "{name}"; {suggest(str(name), items)}')
    return items[name]


def _require_new(items: dict[str, Any], name: str) -> None:
    if name in items:
        raise InputError(f'the name "{name}" is used twice; give each its own')


def _register(items: dict[str, Any], name: str, item: Item) -> Item:
    _require_new(items, name)
    items[name] = item
    return item


def _ground(surface: Plane) -> Plane:
    if not isinstance(surface, Plane):
        raise InputError("a contact's surface is a Plane or a Profile; level ground is Plane(mechanism.world)")
    return surface


def _elements(value: Any) -> list[Any]:
    return [] if value is None else list(np.asarray(value, dtype=object).ravel())


def _unit(axis: Vector, label: str) -> Vector:
    length = norm(triple(axis, f"{label}: an axis"))
    if is_zero(length):
        raise InputError(f"{label}: an axis cannot be zero; give a direction, such as (0, 0, 1)")
    return array(axis) / length
