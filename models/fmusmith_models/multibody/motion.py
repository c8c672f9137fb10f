"""A solved mechanism: what can be read from it, in the model's own signals."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fmusmith.math import Matrix, Scalar, Vector, array, concatenate, substitute, zeros
from fmusmith.support.errors import InputError
from fmusmith_models.multibody.bodies import specific_force
from fmusmith_models.multibody.coordinates import vanishes
from fmusmith_models.multibody.dynamics import BROKEN, solved
from fmusmith_models.multibody.elements import Element
from fmusmith_models.multibody.frames import ORIGIN, Frame, Load, gathered
from fmusmith_models.multibody.joints import LoopJoint, TreeJoint
from fmusmith_models.multibody.mechanism import Mechanism, find
from fmusmith_models.multibody.soundness import mass_demands


class Pose(NamedTuple):
    position: Vector
    rotation: Matrix


class Twist(NamedTuple):
    linear: Vector
    angular: Vector


class Imu(NamedTuple):
    gyro: Vector
    accelerometer: Vector


class Reaction(NamedTuple):
    force: Vector
    moment: Vector


class ContactState(NamedTuple):
    """The ground's forces on the body, the friction coefficient that they take, and the error in height."""

    normal: Scalar
    forward: Scalar
    side: Scalar
    friction_needed: Scalar
    gap: Scalar


class Motion:
    """Solves a mechanism. What is not read from it costs nothing in the FMU."""

    def __init__(self, mechanism: Mechanism) -> None:
        self.mechanism = mechanism
        self._equations = equations = solved(mechanism)
        unknowns = mechanism.unknowns
        given = [speed for speed in unknowns.speeds if speed.rate is not None]
        self._symbols = concatenate([unknowns.q, unknowns.u, unknowns.u_dot])
        self._values = substitute(
            concatenate([unknowns.q, equations.solved_u, equations.solved_u_dot]),
            array([*unknowns.q, *(speed.symbol for speed in given)]),
            array([*unknowns.values, *(speed.rate for speed in given)]),
        )
        # A constraint that the layout satisfies by itself has a force that nothing determines; it is taken as zero.
        forces = dict(zip(equations.constraints, self.of(equations.forces)))
        self._symbols = array([*self._symbols, *(constraint.force for constraint in mechanism.constraints)])
        self._values = array([*self._values, *(forces.get(constraint, 0.0) for constraint in mechanism.constraints)])

    def of(self, expression: Any) -> Any:
        """The value of any expression in the positions and rates of the mechanism's joints and struts."""
        return substitute(self.mechanism.unknowns.rooted(array(expression)), self._symbols, self._values)

    def position(self, name: str) -> Scalar | Vector:
        """Of a joint; or the length of a strut."""
        return self.of(self._element(name).position)

    def rate(self, name: str) -> Scalar | Vector:
        return self.of(self._element(name).rate)

    def acceleration(self, name: str) -> Scalar | Vector:
        return self.of(self.mechanism.unknowns.rate_of(self._element(name).rate))

    def effort(self, name: str) -> Scalar | Vector:
        """Inverse dynamics: what a prescribed joint needs beyond the efforts that already act in it."""
        joint, equations = self._element(name), self._equations
        if not isinstance(joint, TreeJoint) or any(speed.acceleration is None for speed in joint.speeds):
            raise InputError(f'"{name}" has no prescribed motion, so no effort to solve for; give it acceleration=')
        columns = [equations.speeds.index(speed) for speed in joint.speeds]
        supplied = sum((c.force * row[columns] for c, row in zip(equations.constraints, equations.A)), 0.0)
        efforts = self.of(equations.r[columns] - supplied)
        return efforts if np.ndim(joint.rate) else efforts[0]

    def reaction(self, name: str) -> Reaction:
        """All that the parent exerts on the child through a joint, about the joint and in the parent's axes."""
        joint = find(self.mechanism.joints, name, "joint")
        if isinstance(joint, LoopJoint):
            loads = [load for load in (*_held(joint), *joint.actuation()) if load.frame is joint.frame]
            total = gathered(loads)[joint.frame]
        else:
            total = self._transmitted[joint.frame]
        return Reaction(*self.of([joint.frame.express(v, joint.layout.mount) for v in (total.force, total.moment)]))

    def contact(self, name: str) -> ContactState:
        contact = find(self.mechanism.contacts, name, "contact")
        return ContactState(*self.of([getattr(contact, field) for field in ContactState._fields]))

    def pose(self, body: str, at: Vector = ORIGIN) -> Pose:
        """Of a point of a body, in the world."""
        frame = self._frame(body, at)
        return Pose(self.of(frame.locate(ORIGIN, frame.world)), self.of(frame.rotation_in(frame.world)))

    def velocity(self, body: str, at: Vector = ORIGIN) -> Twist:
        """Of a point of a body, in the body's axes."""
        frame = self._frame(body, at)
        return Twist(*self.of([frame.velocity, frame.angular_velocity]))

    def imu(self, body: str, at: Vector = ORIGIN, rotation: Matrix | None = None) -> Imu:
        """Angular velocity and specific force in the sensor's axes, which are the columns of `rotation`."""
        frame = self._frame(body, at, rotation)
        felt = specific_force(frame, zeros(3), self.mechanism.unknowns)
        return Imu(*self.of([frame.angular_velocity, felt]))

    @property
    def kinetic_energy(self) -> Scalar:
        return self.of(self._equations.velocities @ self._equations.momenta / 2)

    @property
    def energy(self) -> Scalar:
        """Kinetic, gravitational from the world's origin, and that of the springs."""
        stored = sum(element.stored for element in self.mechanism.elements.values())
        return self.kinetic_energy + self.of(stored + sum(inertia.potential for inertia in self._equations.inertias))

    @property
    def constraint_error(self) -> Scalar:
        """The largest distance or angle by which a loop is open or a contact is off its surface."""
        return np.max(abs(self.of([0.0, *(constraint.error for constraint in self.mechanism.constraints)])))

    def derivatives(self) -> list[tuple[str, Scalar, Scalar]]:
        """Each state, with its joint and its derivative."""
        equations, unknowns = self._equations, self.mechanism.unknowns
        slopes = self.of(substitute(unknowns.q_dot, unknowns.u, unknowns.u + equations.correction))
        speeds = [unknowns.speeds[i] for i in equations.free]
        return [
            *((c.joint, c.value, slope) for c, slope in zip(unknowns.moving, slopes) if not c.is_prescribed),
            *((s.joint, s.rate, change) for s, change in zip(speeds, self.of([s.change for s in speeds]))),
        ]

    def requirements(self) -> list[tuple[Any, str]]:
        """What must hold for the equations to be true, in the order in which a failure is best explained."""
        mechanism = self.mechanism
        found = list(mass_demands(mechanism))
        found += [demand for c in mechanism.contacts.values() for demand in c.surface.demands(c.radius)]
        for constraint in (c for c in mechanism.constraints if not vanishes(c.error)):
            message = f"{constraint.owner} is out of place; check the sizes, the start and any prescribed motion"
            found.append((abs(constraint.error) < BROKEN, message))
        found += self._equations.requirements + [check for joint in mechanism.loops for check in joint.requirements]
        for coordinate in (c for c in mechanism.unknowns.coordinates if c.symbol is None):
            message = f'joint "{coordinate.joint}" moves, but its position is given as a number; give it a State'
            found.append((abs(coordinate.slope) < BROKEN, message))
        checks = [contact.requirements() for contact in mechanism.contacts.values()]
        found += [check for own in checks for check in own[:1]] + [check for own in checks for check in own[1:]]
        return list(zip(self.of([holds for holds, _ in found]), (message for _, message in found)))

    def _element(self, name: str) -> Element:
        return find(self.mechanism.elements, name, "joint or strut")

    def _frame(self, body: str, at: Vector, rotation: Matrix | None = None) -> Frame:
        return find(self.mechanism.bodies, body, "body").fixed(at, rotation)

    @cached_property
    def _transmitted(self) -> dict[Frame, Load]:
        supplied = [load for joint in self.mechanism.loops for load in _held(joint)]
        supplied += [load for contact in self.mechanism.contacts.values() for load in contact.reaction()]
        return gathered([*self._equations.needs, *(load.times(-1) for load in supplied)])


def _held(joint: LoopJoint) -> list[Load]:
    return [load.times(constraint.force) for constraint in joint.constraints for load in constraint.unit]
