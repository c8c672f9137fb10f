"""The plant."""

from fmusmith import Input, Output, Parameter, State
from fmusmith.math import array
from fmusmith_models.multibody import Mechanism, Multibody
from fmusmith_models.simpro.design import CYLINDERS, PlatformDesign

# In m: a cylinder that starts deeper in its stop would be shot out by it.
ON_A_STOP = 1e-3


class SimproPlatform(PlatformDesign, Multibody):
    """A driving-simulator cabin on a universal joint, tilted by two cylinders. It falls over without control."""

    stop_stiffness = Parameter(1e8, "N/m", "At the ends of the stroke (assumed)", min=0.0)
    stop_damping = Parameter(5e5, "N.s/m", "At the ends of the stroke (assumed)", min=0.0)
    initial_pitch = Parameter(0.0, "rad")
    initial_roll = Parameter(0.0, "rad")

    force = Input([0.0, 0.0], "N", "Of each cylinder; positive extends")
    load_torque = Input([0.0, 0.0], "N.m", "Generalised, on pitch and roll")

    pitch = State(0.0, "rad", "About x", output=True)
    roll = State(0.0, "rad", "About the cabin's y", output=True)
    pitch_rate = State(0.0, "rad/s", output=True)
    roll_rate = State(0.0, "rad/s", output=True)
    extension = Output("m", "Of each cylinder, from fully retracted", size=2)
    extension_rate = Output("m/s", size=2)
    energy = Output("J", "Kinetic, plus gravitational from the height of the pivot")

    def mechanism(self) -> Mechanism:
        mechanism = self.platform(position=[self.pitch, self.roll], rate=[self.pitch_rate, self.roll_rate])
        mechanism.joints["pivot"].actuate(self.load_torque)
        shortest = self.retracted_length
        for name, force in zip(CYLINDERS, self.force):
            mechanism.struts[name].actuate(force)
            mechanism.struts[name].stops(shortest, shortest + self.stroke, self.stop_stiffness, self.stop_damping)
        return mechanism

    def initialize(self) -> None:
        self.pitch, self.roll = self.initial_pitch, self.initial_roll
        extension = self.extension_at([self.pitch, self.roll])
        for name, start in zip(CYLINDERS, extension):
            self.require(
                (start > -ON_A_STOP) & (start < self.stroke + ON_A_STOP),
                f"{name} starts beyond its stroke; check initial_pitch and initial_roll (in rad) and level_extension",
            )

    def equations(self) -> None:
        motion = self.move()
        self.extension = array([motion.position(name) for name in CYLINDERS]) - self.retracted_length
        self.extension_rate = [motion.rate(name) for name in CYLINDERS]
        self.energy = motion.energy
