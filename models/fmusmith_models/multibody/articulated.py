"""Featherstone's articulated bodies: the mass matrix of a tree, factored in time proportional to its joints.

A twist is a frame's velocity, then its angular velocity; a wrench is a force, then a moment.
"""

from collections import defaultdict
from typing import NamedTuple

from fmusmith.math import Matrix, Scalar, Vector, array, concatenate, cross, jacobian, outer, zeros
from fmusmith_models.multibody.coordinates import Speed
from fmusmith_models.multibody.frames import Frame
from fmusmith_models.multibody.joints import TreeJoint
from fmusmith_models.multibody.linear import mirrored, pattern, reciprocal
from fmusmith_models.multibody.mechanism import Mechanism


class _Freedom(NamedTuple):
    """A unit of the speed at `place` gives the `twist`, and takes the `wrench` while all beyond it is free to give."""

    place: int
    twist: Vector
    wrench: Vector
    inverse: Scalar


class Articulated:
    """Like `Symmetric` of the mass matrix for the `free` speeds, which is never formed."""

    def __init__(self, mechanism: Mechanism, free: list[Speed]) -> None:
        self.pivots, self.scales = zeros(len(free)), zeros(len(free))
        # For each frame, the inertia of all that it carries while the joints beyond it are free; and their pivots' sum.
        inertias: dict[Frame, Matrix] = defaultdict(lambda: zeros((6, 6)))
        scales: dict[Frame, Scalar] = defaultdict(float)
        for body in mechanism.bodies.values():
            inertias[body.axes] += body.spatial_inertia
        frames = dict.fromkeys(frame for carried in inertias for frame in reversed(carried.lineage[:-1]))
        speeds = {joint.frame: joint.speeds for joint in mechanism.joints.values() if isinstance(joint, TreeJoint)}
        # Parents come first.
        self.freedoms: dict[Frame, list[_Freedom]] = {frame: [] for frame in frames}
        for frame in reversed(frames):
            inertia = inertias[frame]
            for speed in (speed for speed in speeds.get(frame, ()) if speed in free):
                twist = jacobian(concatenate([frame.slide, frame.spin]), array([speed.symbol]))[:, 0]
                place, wrench = free.index(speed), inertia @ twist
                pivot = twist @ wrench
                scales[frame] += pivot
                self.pivots[place], self.scales[place] = pivot, scales[frame]
                inverse = reciprocal(pivot)
                self.freedoms[frame].append(_Freedom(place, twist, wrench, inverse))
                inertia = mirrored(inertia - outer(wrench * inverse, wrench))
                if (along := pattern(twist)).sum() == 1:
                    # It cancels exactly, which the tracer cannot see.
                    inertia[along] = inertia[:, along] = 0.0
            inertias[frame.lineage[1]] += _inertia_in_parent(frame, inertia)
            scales[frame.lineage[1]] += scales[frame]

    def solve(self, efforts: Vector) -> Vector:
        changes = array(efforts)
        wrenches: dict[Frame, Vector] = defaultdict(lambda: zeros(6))
        for frame, freedoms in reversed(self.freedoms.items()):
            for place, twist, wrench, inverse in freedoms:
                changes[place] = (changes[place] - twist @ wrenches[frame]) * inverse
                wrenches[frame] += wrench * changes[place]
            wrenches[frame.lineage[1]] += _wrench_in_parent(frame, wrenches[frame])
        twists: dict[Frame, Vector] = defaultdict(lambda: zeros(6))
        for frame, freedoms in self.freedoms.items():
            linear, angular = twists[frame.lineage[1]].reshape(2, 3)
            twists[frame] = concatenate(
                [frame.from_parent(v) for v in (linear + cross(angular, frame.offset), angular)]
            )
            for place, twist, wrench, inverse in reversed(freedoms):
                changes[place] = changes[place] - wrench @ twists[frame] * inverse
                twists[frame] += twist * changes[place]
        return changes


def _wrench_in_parent(frame: Frame, wrench: Vector) -> Vector:
    return concatenate(frame.load_in_parent(wrench[:3], wrench[3:]))


def _inertia_in_parent(frame: Frame, inertia: Matrix) -> Matrix:
    half = array([_wrench_in_parent(frame, row) for row in inertia])
    return mirrored(array([_wrench_in_parent(frame, column) for column in half.T]))
