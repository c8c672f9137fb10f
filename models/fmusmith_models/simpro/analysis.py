"""The platform's workspace, conditioning, forces and coupling. See docs/simpro-analysis.md."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize.elementwise import find_root

from fmusmith import InputError, Parameter, Probe
from fmusmith.support.errors import suggest
from fmusmith_models.simpro.capacity import Capacity
from fmusmith_models.simpro.cylinder import PneumaticCylinder
from fmusmith_models.simpro.design import REST, PlatformDesign
from fmusmith_models.simpro.kinematics import Kinematics
from fmusmith_models.simpro.motions import Manoeuvre

Floats = NDArray[np.float64]
# Table 2.1 of the thesis, whose signs are lost.
THESIS_RANGE = (float(np.radians(-13.0)), float(np.radians(19.0)))
RAY_SAMPLES = 91


def grid(lowest: float, highest: float, count: int) -> Floats:
    """Poses over a square: pitch changes along the first axis, roll along the second."""
    line = np.linspace(lowest, highest, count)
    return np.stack(np.meshgrid(line, line, indexing="ij"), axis=-1)


@dataclass(frozen=True)
class Demand:
    """What a motion asks of the cylinders: a row for each time, a column for each cylinder."""

    manoeuvre: Manoeuvre
    extension: Floats
    speed: Floats
    force: Floats
    usage: Floats
    """The share of what the cylinder can give at that speed."""
    valve: Floats
    """The least opening that it takes, at the most favourable pressures."""
    within_stroke: bool

    @property
    def feasible(self) -> bool:
        return self.within_stroke and bool(max(self.usage.max(), self.valve.max()) <= 1)


@dataclass(frozen=True)
class Coupling:
    """How far the axes are from independent, at each pose."""

    kinematic: Floats
    """Roll for each unit of pitch, with cylinder 2 held. Cylinder 1 does not feel the roll at all."""
    drift: Floats
    """The roll's error, in radians, if cylinder 2 is given the length that the roll takes at zero pitch."""
    inertial: Floats
    """The off-diagonal term of the inertia that the cylinders feel, over the geometric mean of its diagonal."""


class Analysis:
    """`Analysis(cabin_mass=600, supply_pressure=5e5)` takes any parameter of the platform's design or its cylinders.

    `poses` is a grid over `angle_range`; the other maps hold a value, or one for each cylinder, at each of its poses.
    """

    def __init__(self, angle_range: tuple[float, float] = THESIS_RANGE, /, **parameters: Any) -> None:
        of_platform, of_cylinder = _parameters_of(PlatformDesign), _parameters_of(PneumaticCylinder)
        of_cylinder = [name for name in of_cylinder if name not in ("initial_force", "overtravel")]
        split: list[dict[str, Any]] = [{}, {}]
        for name, value in parameters.items():
            if (whole := name.partition("[")[0]) not in of_platform + of_cylinder:
                raise InputError(f'the analysis has no parameter "{name}"; {suggest(name, of_platform + of_cylinder)}')
            for own, names in zip(split, (of_platform, of_cylinder)):
                own |= {name: value} if whole in names else {}
        if not -np.pi / 2 < angle_range[0] < 0 < angle_range[1] < np.pi / 2:
            raise InputError("the range must run from a negative angle to a positive one, within a right angle")
        self.angle_range, self.parameters = angle_range, parameters
        self.design = {
            name: Probe(PlatformDesign, lambda self, name=name: getattr(self, name), split[0])({})  # type: ignore[misc]
            for name in of_platform
        }
        self.kinematics, self.capacity = Kinematics(**split[0]), Capacity(**split[1])
        if not 0 < self.design["level_extension"] < self.kinematics.stroke:
            raise InputError("the level cabin is outside the stroke; put level_extension between 0 and stroke")
        self.poses = grid(*angle_range, 65)

    @cached_property
    def extension(self) -> Floats:
        return self.kinematics.inverse(self.poses)

    @property
    def stroke_used(self) -> Floats:
        """By each cylinder, over the range."""
        return np.asarray(np.ptp(self.extension, axis=(0, 1)))

    def clearance(self, angles: ArrayLike) -> Floats:
        """The distance to the nearest stop; the workspace is where it is positive."""
        extension = self.kinematics.inverse(angles)
        return np.asarray(np.minimum(extension, self.kinematics.stroke - extension).min(axis=-1))

    @cached_property
    def reach(self) -> Floats:
        """The least and greatest pitch (first row) and roll, with the other level; NaN if no stop ends it."""
        headings = np.array([np.pi, 0.0, -np.pi / 2, np.pi / 2])
        return _first_zero(self.clearance, headings).reshape(2, 2) * [-1.0, 1.0]

    @cached_property
    def condition(self) -> Floats:
        """Of the Jacobian: 1 where the cylinders move the cabin equally well in every direction."""
        return np.asarray(np.linalg.cond(self.kinematics.jacobian(self.poses)))

    def determinant(self, angles: ArrayLike) -> Floats:
        """Of the Jacobian. It is zero where a cylinder points at its axis, and has no leverage."""
        return np.asarray(np.linalg.det(self.kinematics.jacobian(angles)))

    @cached_property
    def singularities(self) -> Floats:
        """The first singular pose in each direction from level, for each degree of the compass that has one."""
        headings = np.radians(np.arange(360.0))
        poses = _along(_first_zero(self.determinant, headings), headings)
        return np.asarray(poses[np.isfinite(poses[:, 0])])

    @property
    def nearest_singularity(self) -> Floats | None:
        poses = self.singularities
        return poses[np.argmin(np.hypot(*poses.T))] if len(poses) else None

    @cached_property
    def static_force(self) -> Floats:
        """That holds the cabin still; positive pushes."""
        return self.kinematics.force(self.poses)

    @cached_property
    def coupling(self) -> Coupling:
        jacobian, roll = self.kinematics.jacobian(self.poses), self.poses[..., 1]
        alone = self.kinematics.inverse(self.poses * [0.0, 1.0])[..., 1]
        lengths = np.stack([self.extension[..., 0], alone], axis=-1)
        try:
            drift = self.kinematics.forward(lengths, self.poses)[..., 1] - roll
        except InputError:
            # Near a singularity, no roll gives that length.
            drift = np.full_like(roll, np.nan)
        tilts = np.moveaxis(np.linalg.inv(jacobian), -1, 0)
        first, second = (self.kinematics.force(self.poses, REST, tilt) - self.static_force for tilt in tilts)
        inertial = first[..., 1] / np.sqrt(first[..., 0] * second[..., 1])
        return Coupling(-jacobian[..., 1, 0] / jacobian[..., 1, 1], drift, inertial)

    def demand(self, manoeuvre: Manoeuvre | None = None) -> Demand:
        """By inverse dynamics; without a motion, for sines of 10 degrees at 0.5 Hz."""
        motion = manoeuvre or Manoeuvre.sine()
        speed = (self.kinematics.jacobian(motion.angles) @ motion.rates[..., None])[..., 0]
        force = self.kinematics.force(motion.angles, motion.rates, motion.accelerations)
        within_stroke = bool(self.clearance(motion.angles).min() >= 0)
        extension = self.kinematics.inverse(motion.angles)
        rates = np.array([np.gradient(force, motion.time, axis=0), speed])
        # The command must lead the spool by its lag, and neither may pass the end of its travel.
        led = rates + self.capacity.valve_lag * np.gradient(rates, motion.time, axis=1)
        valve = np.maximum(*(self.capacity.opening(force, change, extension, pace) for change, pace in (rates, led)))
        return Demand(motion, extension, speed, force, self.capacity.usage(force, speed), valve, within_stroke)


def _parameters_of(model: type) -> list[str]:
    return [name for name in dir(model) if isinstance(getattr(model, name), Parameter)]


def _along(distance: Floats, heading: Floats) -> Floats:
    return np.stack([distance * np.cos(heading), distance * np.sin(heading)], axis=-1)


def _first_zero(function: Any, headings: Floats) -> Floats:
    """How far from level a function of the pose first changes sign, in each direction; NaN past a right angle."""
    distances = np.linspace(0.0, np.pi / 2, RAY_SAMPLES)
    signs = np.sign(function(_along(distances[:, None], headings)))
    first = np.argmax(signs[1:] != signs[0], axis=0)
    bracket: Any = (distances[first], distances[first + 1])

    def on_ray(distance: Any, heading: Any) -> Any:
        return function(_along(distance, heading))

    found = find_root(on_ray, bracket, args=(headings,))
    return np.where(found.success, found.x, np.nan)
