"""Slips in a description that would give wrong results, or an obscure failure, if they were let pass."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fmusmith.errors import InputError
from fmusmith.math import Scalar, Vector, array, concatenate, det, directional, eye, substitute, symbols
from fmusmith_models.multibody.coordinates import vanishes
from fmusmith_models.multibody.frames import Frame
from fmusmith_models.multibody.joints import TreeJoint
from fmusmith_models.multibody.mechanism import Mechanism

# Lets numbers pass that were typed with three digits.
TYPED = 3e-3


def demands(mechanism: Mechanism) -> list[tuple[Any, str]]:
    """What must hold at the start."""
    found, unknowns = list(_demands(mechanism)), mechanism.unknowns
    conditions = substitute([holds for holds, _ in found], unknowns.q, unknowns.values)
    return list(zip(conditions, (message for _, message in found)))


def _demands(mechanism: Mechanism) -> Iterator[tuple[Any, str]]:
    for name, body in mechanism.bodies.items():
        tensor, slack = body.tensor, TYPED * np.trace(body.tensor)
        yield body.mass >= 0, f'body "{name}" has a negative mass'
        yield np.all(tensor.diagonal() >= -abs(slack)), f'body "{name}" has a negative moment of inertia'
        yield np.all(abs(tensor - tensor.T) <= slack), f'body "{name}": its inertia must be symmetric; give both halves'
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


def refuse_moving_mounts(mechanism: Mechanism, time: Scalar, states: Vector) -> None:
    """The equations know of no velocity but the joints'."""
    changing, rates = array([time, *states]), symbols("rate", 1 + len(states))
    places = [(owner, [frame.offset, _turn(frame)]) for frame, owner in _fixed_frames(mechanism).items()]
    places += [(f'joint "{name}"', joint.layout.axes) for name, joint in mechanism.joints.items() if joint.layout.axes]
    for owner, place in places:
        if not vanishes(directional(concatenate(place), changing, rates)):
            raise InputError(
                f"{owner}: its points and axes cannot change with time or with the motion; "
                "mount it on a body that another joint moves, with acceleration= to prescribe that"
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
