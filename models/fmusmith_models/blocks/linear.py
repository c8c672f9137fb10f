"""Linear systems, continuous and sampled."""

from typing import Any

import numpy as np

from fmusmith import Input, InputError, Model, Option, Output, Parameter, State, every
from fmusmith.math import Scalar, Vector, concatenate, zeros


class _Matrices(Model):
    states = Option(1, "Follows from the matrices that are given, as do the other two")
    inputs = Option(1)
    outputs = Option(1)
    a = Parameter(0.0, size=(states, states))
    b = Parameter(1.0, size=(states, inputs))
    c = Parameter(1.0, size=(outputs, states))
    d = Parameter(0.0, size=(outputs, inputs))
    u = Input(0.0, size=inputs)
    x = State(0.0, size=states)
    y = Output(size=outputs)

    def respond(self) -> Vector:
        """Sets the output, and gives the derivative or the next state."""
        self.y = self.c @ self.x + self.d @ self.u
        return self.a @ self.x + self.b @ self.u


class _Polynomials(Model):
    numerator_terms = Option(1, "Follows from the numerator that is given")
    denominator_terms = Option(2, "Follows from the denominator that is given")
    numerator = Parameter(1.0, description="Highest power first", size=numerator_terms)
    denominator = Parameter(1.0, description="Highest power first", size=denominator_terms)
    u = Input(0.0)
    x = State(0.0, size=lambda options: options.denominator_terms - 1)
    y = Output()

    def respond(self) -> Vector:
        """In controllable canonical form."""
        padding = self.denominator_terms - self.numerator_terms
        if padding < 0:
            raise InputError("the numerator has more terms than the denominator; add a fast pole")
        self.require(self.denominator[0] != 0, "the denominator starts with zero; leave that term out")
        highest: Scalar = (self.u - sum(self.denominator[1:] * self.x)) / self.denominator[0]
        powers = concatenate((highest, self.x))
        self.y = concatenate((zeros(padding), self.numerator)) @ powers
        return powers[:-1]


class StateSpace(_Matrices):
    """dx/dt = a x + b u, y = c x + d u."""

    def equations(self) -> None:
        self.der(self.x, self.respond())


class SampledStateSpace(_Matrices):
    """x[k+1] = a x[k] + b u[k], y[k] = c x[k] + d u[k]."""

    period = Parameter(0.01, "s", min=1e-9)

    @every(period)
    def sample(self) -> None:
        self.x = self.respond()


class TransferFunction(_Polynomials):
    """y = numerator(s) / denominator(s) u."""

    def equations(self) -> None:
        self.der(self.x, self.respond())


class SampledTransferFunction(_Polynomials):
    """y = numerator(z) / denominator(z) u."""

    period = Parameter(0.01, "s", min=1e-9)

    @every(period)
    def sample(self) -> None:
        self.x = self.respond()


def from_system(system: Any) -> Model:
    """The block for a system of scipy.signal or python-control, to build, to couple or to use as a part."""
    if not hasattr(system, "dt"):
        raise InputError(f"from_system takes a system of scipy.signal or python-control, not {type(system).__name__}")
    if system.dt is True:
        raise InputError("the system is sampled but has no period; give it a dt in seconds")
    timing = {"period": float(system.dt)} if system.dt else {}
    if hasattr(system, "A"):
        matrices = {name.lower(): np.array(getattr(system, name), dtype=float) for name in "ABCD"}
        return (SampledStateSpace if timing else StateSpace)(**matrices, **timing)
    system = system if hasattr(system, "num") else system.to_tf()
    if (getattr(system, "ninputs", 1), getattr(system, "noutputs", 1)) != (1, 1) or getattr(system, "outputs", 1) != 1:
        raise InputError("a transfer function has one input and one output; convert the system to state space")
    polynomials = {"numerator": np.ravel(system.num).astype(float), "denominator": np.ravel(system.den).astype(float)}
    return (SampledTransferFunction if timing else TransferFunction)(**polynomials, **timing)
