"""Slips in a description that would give wrong results, or an obscure failure, if they were let pass."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np

from fmusmith.math import Vector, array, concatenate, det, directional, eye, substitute, symbols
from fmusmith.support.errors import InputError
from fmusmith_models.multibody.contacts import Disc
from fmusmith_models.multibody.coordinates import vanishes
from fmusmith_models.multibody.frames import Frame
from fmusmith_models.multibody.joints import TreeJoint
from fmusmith_models.multibody.mechanism import Mechanism
from fmusmith_models.multibody.surfaces import Profile

# Lets numbers pass that were typed with three digits.
TYPED = 3e-3


def demands(mechanism: Mechanism) -> list[tuple[Any, str]]:
    """What must hold at the start."""
    found, unknowns = list(_demands(mechanism)), mechanism.unknowns
    conditions = substitute([holds for holds, _ in found], unknowns.q, unknowns.values)
    return list(zip(conditions, (message for _, message in found)))


def mass_demands(mechanism: Mechanism) -> Iterator[tuple[Any, str]]:
    """What must hold at all times. Where the masses are parameters, it is tested only when they are set."""
    for name, body in mechanism.bodies.items():
        tensor, slack = body.tensor, TYPED * np.trace(body.tensor)
        yield body.mass >= 0, f'body "{name}" has a negative mass'
        yield np.all(tensor.diagonal() >= -abs(slack)), f'body "{name}" has a negative moment of inertia'
        yield np.all(abs(tensor - tensor.T) <= slack), f'body "{name}": its inertia must be symmetric; give both halves'
        # No moment is negative about any axis if, besides those above, none of these principal minors is.
        padded = tensor + slack * eye(3)
        minors = array([det(padded), *(det(padded[np.ix_(pair, pair)]) for pair in combinations(range(3), 2))])
        yield np.all(minors >= 0), f'body "{name}": its products of inertia are too large for its moments; check them'
    for name, strut in mechanism.struts.items():
        yield np.all(array([*strut.barrel, *strut.rod]) >= 0), f'strut "{name}": a tube has a negative mass or length'


def _demands(mechanism: Mechanism) -> Iterator[tuple[Any, str]]:
    for frame, owner in _fixed_frames(mechanism).items():
        if (turn := frame.parent_R_frame) is not None:
            is_rotation = np.all(abs(turn.T @ turn - eye(3)) < TYPED) & (det(turn) > 0)
            yield is_rotation, f"{owner}: the columns of a rotation must be right-handed unit vectors at right angles"
    for name, element in mechanism.elements.items():
        for low, high in element.ends_of_travel:
            yield np.all(low <= high), f'"{name}": its low stop is above its high one; swap them'
    for name, joint in mechanism.joints.items():
        if np.size(joint.position) in (4, 7):
            quaternion = joint.position[-4:]
            yield quaternion @ quaternion > 0, f'joint "{name}": its quaternion is zero; start it at 1, 0, 0, 0'
    for name, strut in mechanism.struts.items():
        yield strut.position > 0, f'strut "{name}" starts with no length, so with no direction; move an end away'
    for name, contact in mechanism.contacts.items():
        if isinstance(contact, Disc):
            yield contact.radius > 0, f"the {name} needs a radius above zero"


def refuse_hidden_motion(mechanism: Mechanism, signals: Vector) -> None:
    """The equations know of no velocity but the joints'. `signals` are those of the model that change in a run."""
    changing = concatenate([signals, mechanism.unknowns.q, mechanism.unknowns.u])
    rates = symbols("rate", len(changing))

    def changes(*values: Any) -> bool:
        return not vanishes(directional(concatenate([array([value]).ravel() for value in values]), changing, rates))

    places = [(owner, [frame.offset, _turn(frame)]) for frame, owner in _fixed_frames(mechanism).items()]
    places += [(f'joint "{name}"', joint.layout.axes) for name, joint in mechanism.joints.items() if joint.layout.axes]
    for name, contact in mechanism.contacts.items():
        ground = contact.surface
        shape = [ground.points, ground.corner_radius] if isinstance(ground, Profile) else []
        places.append((f"the {name}", [contact.radius, *shape]))
    for owner, place in places:
        if changes(*place):
            raise InputError(
                f"{owner}: its points and axes cannot change with time, a state or an input; use a Parameter, or "
                "mount it on a body that another joint moves, with acceleration= to prescribe that"
            )
    for name, body in mechanism.bodies.items():
        # Mass that joins or leaves at the body's own velocity, as fuel does, may move its centre.
        if changes(body.com, body.tensor) and not changes(body.mass):
            raise InputError(
                f'body "{name}": its com or inertia changes while its mass stays, so something moves inside it; '
                "give that a body and a joint of its own, or use a Parameter"
            )


def _turn(frame: Frame) -> Vector:
    return array([]) if frame.parent_R_frame is None else frame.parent_R_frame.ravel()


def _fixed_frames(mechanism: Mechanism) -> dict[Frame, str]:
    """Each with the first thing that stands on it."""
    ends = [(f'joint "{n}"', joint.frame, joint.layout.mount) for n, joint in mechanism.joints.items()]
    ends += [(f'strut "{n}"', strut.foot, strut.head) for n, strut in mechanism.struts.items()]
    ends += [(f"the {n}", contact.frame, contact.surface.frame) for n, contact in mechanism.contacts.items()]
    moving = {joint.frame for joint in mechanism.joints.values() if isinstance(joint, TreeJoint)}
    owners = {frame: owner for owner, *pair in reversed(ends) for end in pair for frame in end.lineage}
    return {frame: owner for frame, owner in owners.items() if frame not in moving}
