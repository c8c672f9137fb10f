"""Motions for the platform to follow."""

import enum

from fmusmith import Model, Output, Parameter
from fmusmith.math import Scalar, Vector, directional, maximum, minimum, pi, radians, sin, substitute, symbols, where


class Waveform(enum.Enum):
    step = 1
    sine = 2
    sweep = 3


class TiltReference(Model):
    """A step, a sine or a sweep in pitch and roll, faded in so that its rate and acceleration start from zero."""

    waveform = Parameter(Waveform.sine)
    amplitude = Parameter([radians(10.0)] * 2, "rad", "Pitch and roll")
    offset = Parameter([0.0, 0.0], "rad", "Held from the beginning")
    frequency = Parameter([0.4, 0.5], "Hz", "Of the sine, and at the start of the sweep", min=0.0)
    end_frequency = Parameter([1.0, 1.0], "Hz", "Reached by the sweep at a steady pace, then kept", min=0.0)
    sweep_time = Parameter(20.0, "s", min=1e-6)
    start_time = Parameter(0.0, "s")
    fade_time = Parameter(2.0, "s", "Zero starts abruptly", min=0.0)

    position = Output("rad", "Pitch and roll", size=2)
    rate = Output("rad/s", size=2)
    acceleration = Output("rad/s2", size=2)

    def equations(self) -> None:
        elapsed = symbols("elapsed", 1)
        position = self.offset + self.amplitude * self.fade(elapsed[0]) * self.wave(elapsed[0])
        rate = directional(position, elapsed, [1.0])
        motion = [position, rate, directional(rate, elapsed, [1.0])]
        self.position, self.rate, self.acceleration = substitute(motion, elapsed, [self.time - self.start_time])

    def fade(self, elapsed: Scalar) -> Scalar:
        """The quintic of least jerk."""
        share = elapsed / maximum(self.fade_time, 1e-12)
        rising = share**3 * (10 + share * (6 * share - 15))
        return where(elapsed < 0, 0.0, where(elapsed >= self.fade_time, 1.0, rising))

    def wave(self, elapsed: Scalar) -> Vector:
        gain = where(self.waveform == Waveform.sweep, (self.end_frequency - self.frequency) / self.sweep_time, 0.0)
        swept = minimum(elapsed, self.sweep_time)
        turns = self.frequency * elapsed + gain * swept * (elapsed - swept / 2)
        return where(self.waveform == Waveform.step, 1.0, sin(2 * pi * turns))
