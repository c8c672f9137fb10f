"""The platform's sizes and its mechanism, which the plant, the controller and the kinematics share.

The origin is the pivot. Pitch turns about x and roll about y: world_R_cabin = Rx(pitch) Ry(roll).
"""

from typing import Any, Unpack

from fmusmith import Model, Parameter
from fmusmith.math import Matrix, Scalar, Vector, array, jacobian, solve, substitute
from fmusmith_models.multibody import JointSettings, Mechanism, Motion, Tube, X, Y, box, cylinder

CYLINDERS = ("cylinder 1", "cylinder 2")
REST = (0.0, 0.0)


def _cockpit() -> list[Any]:
    """Only for the picture: a seat, a steering wheel and a screen, facing +y."""
    return [
        box([0.36, 0.36, 0.2], at=[0.0, -0.25, 0.16]),
        box([0.52, 0.5, 0.1], at=[0.0, -0.25, 0.31]),
        box([0.52, 0.1, 0.62], at=[0.0, -0.5, 0.62]),
        box([0.26, 0.09, 0.18], at=[0.0, -0.5, 1.05]),
        cylinder([0.0, 0.55, 0.06], [0.0, 0.55, 0.85], 0.035),
        cylinder([0.0, 0.55, 0.55], [0.0, 0.2, 0.7], 0.025),
        cylinder([0.0, 0.2, 0.7], [0.0, 0.175, 0.711], 0.17),
        box([1.0, 0.04, 0.5], at=[0.0, 0.55, 1.08]),
    ]


class PlatformDesign(Model):
    """The parameters of the SIMPRO platform. A model that derives from this has its own copy of them."""

    cabin_mass = Parameter(500.0, "kg", "Cabin with its driver", min=1e-6)
    com = Parameter([0.0, 0.0, 0.7], "m", "Centre of mass from the pivot, in cabin axes")
    inertia = Parameter([215.0, 165.0, 215.0], "kg.m2", "Principal, about the centre of mass (assumed)", min=0.0)
    arm = Parameter(0.56, "m", "Pivot to each cylinder's upper joint", min=1e-6)
    height = Parameter(0.9, "m", "Pivot above the lower joints (assumed)", min=1e-6)
    stroke = Parameter(0.32, "m", "Travel of each cylinder", min=1e-6)
    level_extension = Parameter(0.132, "m", "Extension with the cabin level (assumed)")
    barrel_mass = Parameter(6.0, "kg", "Each barrel, a slender rod from the lower joint (assumed)", min=0.0)
    barrel_length = Parameter(0.6, "m", "Each barrel (assumed)", min=0.0)
    rod_mass = Parameter(3.0, "kg", "Each piston rod, a slender rod from the upper joint (assumed)", min=0.0)
    rod_length = Parameter(0.5, "m", "Each piston rod (assumed)", min=0.0)
    damping = Parameter(200.0, "N.s/m", "Along each cylinder (assumed)", min=0.0)

    def platform(self, **tilt: Unpack[JointSettings]) -> Mechanism:
        mechanism = Mechanism()
        floor = box([2.4 * self.arm, 2.4 * self.arm, 0.06], at=[0.0, 0.0, 0.03])
        cabin = mechanism.body("cabin", self.cabin_mass, self.com, self.inertia, [floor, *_cockpit()])
        mechanism.universal("pivot", mechanism.world, cabin, (X, Y), **tilt)
        column = mechanism.body("column", 0.0, shapes=[cylinder([0, 0, -self.height], [0, 0, 0], 0.06)])
        mechanism.weld("foundation", mechanism.world, column)
        barrel, rod = Tube(self.barrel_mass, self.barrel_length), Tube(self.rod_mass, self.rod_length)
        for name, (x, y) in zip(CYLINDERS, [(0.0, self.arm), (-self.arm, 0.0)]):
            ends: dict[str, Any] = {"at": [x, y, -self.height], "child_at": [x, y, 0.0]}
            mechanism.strut(name, mechanism.world, cabin, **ends, barrel=barrel, rod=rod).damper(self.damping)
        return mechanism

    @property
    def retracted_length(self) -> Scalar:
        return self.height - self.level_extension

    def extension_at(self, angles: Vector) -> Vector:
        """Inverse kinematics."""
        return self._legs(angles)[0] - self.retracted_length

    def jacobian_at(self, angles: Vector) -> Matrix:
        """The derivative of each extension (rows) by pitch and roll."""
        return self._legs(angles)[1]

    def torque_for(self, angles: Vector, rates: Vector = REST, accelerations: Vector = REST) -> Vector:
        """Inverse dynamics in task space: M(x) a + C(x, v) v + G(x), and the cylinders' damping."""
        return Motion(self.platform(position=angles, rate=rates, acceleration=accelerations)).effort("pivot")

    def force_for(self, angles: Vector, rates: Vector = REST, accelerations: Vector = REST) -> Vector:
        """The cylinders' forces that give this motion."""
        return solve(self.jacobian_at(angles).T, self.torque_for(angles, rates, accelerations))

    def _legs(self, angles: Vector) -> tuple[Vector, Matrix]:
        mechanism = self.platform(position=angles, rate=REST, acceleration=REST)
        pivot, legs = mechanism.joints["pivot"], [mechanism.struts[name] for name in CYLINDERS]
        lengths, slopes = array([leg.position for leg in legs]), jacobian([leg.rate for leg in legs], pivot.rate)
        return substitute(lengths, pivot.position, angles), substitute(slopes, pivot.position, angles)
