"""A mechanism as simple shapes with world poses, for drawing a run."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fmusmith import InputError, Probe
from fmusmith.math import Scalar, array, concatenate, is_zero, norm, substitute, where, zeros
from fmusmith_models.multibody.bodies import Body
from fmusmith_models.multibody.contacts import Disc
from fmusmith_models.multibody.frames import Frame
from fmusmith_models.multibody.mechanism import Mechanism
from fmusmith_models.multibody.model import Multibody, described
from fmusmith_models.multibody.shapes import Shape, box, cylinder, sphere
from fmusmith_models.multibody.surfaces import Plane, Profile

Role = Literal["body", "joint", "disc", "strut", "ground"]
Placed = tuple[str, Role, Frame, Shape]
# As shares of the mechanism's size.
THICKNESS = 0.02
GROUND_SIZE = 10.0


@dataclass(frozen=True)
class Piece:
    """One shape of the body, joint, disc or strut that is called `name`. The arrays have the signals' leading axes.

    `size` is the extent along the shape's own axes, of which a cylinder's axis is z. `position` is its centre, and
    the columns of `rotation` are its axes, both in the world.
    """

    name: str
    role: Role
    form: Literal["box", "cylinder", "sphere"]
    size: NDArray[np.float64]
    position: NDArray[np.float64]
    rotation: NDArray[np.float64]


class Scene:
    """`Scene(Model, parameters).pieces(signals)`, where `signals` holds each name in `needs`, at one time or many."""

    def __init__(self, model: Multibody | type[Multibody], parameters: Mapping[str, Any] | None = None) -> None:
        if not issubclass(model if isinstance(model, type) else type(model), Multibody):
            raise InputError(f"{model!r} has no mechanism to draw; derive it from Multibody")
        self._labels: list[tuple[str, Role, Any]] = []
        self._probe = Probe(model, lambda traced: self._trace(described(traced)), parameters)
        self.needs = self._probe.needs

    def pieces(self, signals: Mapping[str, Any]) -> list[Piece]:
        rows = np.moveaxis(self._probe(signals), -2, 0)
        return [
            Piece(*label, row[..., :3], row[..., 3:6], row[..., 6:].reshape(*row.shape[:-1], 3, 3))
            for label, row in zip(self._labels, rows)
        ]

    def _trace(self, mechanism: Mechanism) -> Any:
        rows, unknowns = [], mechanism.unknowns
        for name, role, frame, shape in _placed(mechanism):
            self._labels.append((name, role, shape.form))
            centre, rotation = frame.locate(shape.centre, frame.world), frame.express(shape.rotation, frame.world)
            rows.append(concatenate([shape.size, centre, rotation.ravel()]))
        return substitute(array(rows), unknowns.q, unknowns.values)


def _placed(mechanism: Mechanism) -> Iterator[Placed]:
    marks = {body: _landmarks(mechanism, body) for body in mechanism.bodies.values() if body.placed}
    reaches = [norm(point) for points in marks.values() for point in points]
    size = np.max(array([0.0, *reaches, *(contact.radius for contact in mechanism.contacts.values())]))
    size = where(size > 0, size, 1.0)
    thin = THICKNESS * size
    for body, (com, *others) in marks.items():
        skeleton = [sphere(3 * thin, com), *(cylinder(com, p, thin) for p in others if not is_zero(norm(p - com)))]
        for shape in body.shapes or skeleton:
            yield body.name, "body", body.frame, shape
    for name, joint in mechanism.joints.items():
        if joint.layout.kind == "spherical":
            yield name, "joint", joint.frame, sphere(2 * thin)
        for frame, axis in zip((joint.layout.mount, joint.frame), joint.layout.axes):
            yield name, "joint", frame, cylinder(-3 * thin * axis, 3 * thin * axis, 1.5 * thin)
    for name, strut in mechanism.struts.items():
        for end, tube, sign, radius in zip(strut.ends, (strut.barrel, strut.rod), (1, -1), (3 * thin, 1.2 * thin)):
            length = where(tube.length > 0, tube.length, 0.6 * strut.position)
            yield name, "strut", mechanism.world, cylinder(end, end + sign * length * strut.direction, radius)
    for name, disc in mechanism.contacts.items():
        if isinstance(disc, Disc):
            frame = mechanism.bodies[name].frame if disc.frame.hub else disc.frame
            half = disc.axis * disc.radius / 10
            yield name, "disc", frame, cylinder(-half, half, disc.radius)
    for surface in dict.fromkeys(contact.surface for contact in mechanism.contacts.values()):
        for frame, shape in _slabs(surface, GROUND_SIZE * size, thin):
            yield "ground", "ground", frame, shape


def _landmarks(mechanism: Mechanism, body: Body) -> list[Any]:
    """Its centre of mass, then the points at which anything is attached to it."""
    frames = [joint.layout.mount for joint in mechanism.joints.values()] + [joint.frame for joint in mechanism.loops]
    frames += [end for strut in mechanism.struts.values() for end in (strut.foot, strut.head)]
    moving = {joint.frame for joint in mechanism.joints.values()} - {joint.frame for joint in mechanism.loops}
    own = [
        frame.locate(zeros(3), body.frame)
        for frame in frames
        if body.frame in frame.lineage and moving.isdisjoint(frame.lineage[: frame.lineage.index(body.frame)])
    ]
    return [body.com, -body.frame.offset, *own]


def _slabs(surface: Plane, width: Scalar, depth: Scalar) -> Iterator[tuple[Frame, Shape]]:
    """Boxes whose tops are the plane, or the profile's straight segments."""
    if not isinstance(surface, Profile):
        yield surface.frame, box([width, width, depth], at=[0.0, 0.0, -depth / 2])
        return
    for (x0, z0), (x1, z1) in zip(surface.points[:-1], surface.points[1:]):
        length = norm([x1 - x0, z1 - z0])
        c, s = (x1 - x0) / length, (z1 - z0) / length
        frame = surface.frame.fixed([x0, 0.0, z0], [[c, 0.0, -s], [0.0, 1.0, 0.0], [s, 0.0, c]])
        yield frame, box([length, width, depth], at=[length / 2, 0.0, -depth / 2])
