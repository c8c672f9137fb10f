"""The platform's kinematics and inverse dynamics on plain numbers."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fmusmith import Input, InputError, Probe
from fmusmith_models.simpro.design import REST, PlatformDesign

NEWTON_STEPS = 40
LONGEST_STEP = 0.3
CONVERGED = 1e-13


class Kinematics:
    """`Kinematics(arm=0.5)` takes any parameter of the design.

    Arguments are pairs (pitch, roll; or cylinder 1, cylinder 2), or arrays with such a pair on their last axis.
    """

    def __init__(self, **parameters: Any) -> None:
        def probe(function: Any) -> Probe:
            return Probe(Kinematics.Query, function, parameters)

        self._extension = probe(lambda self: self.extension_at(self.angles))
        self._jacobian = probe(lambda self: self.jacobian_at(self.angles))
        self._torque = probe(lambda self: self.torque_for(self.angles, self.rates, self.accelerations))
        self.stroke = float(probe(lambda self: self.stroke)({}))

    class Query(PlatformDesign):
        angles = Input(REST, "rad")
        rates = Input(REST, "rad/s")
        accelerations = Input(REST, "rad/s2")

    def inverse(self, angles: ArrayLike) -> NDArray[np.float64]:
        """The extensions at these angles, whether or not they lie within the stroke."""
        return self._extension({"angles": angles})

    def jacobian(self, angles: ArrayLike) -> NDArray[np.float64]:
        """The derivative of each extension (rows) by pitch and roll."""
        return self._jacobian({"angles": angles})

    def forward(self, extension: ArrayLike, guess: ArrayLike = REST) -> NDArray[np.float64]:
        """The angles at these extensions, by Newton's method from `guess`."""
        wanted = np.asarray(extension, dtype=float)
        if wanted.shape[-1:] != (2,):
            raise InputError("forward kinematics takes two extensions, or an array with two on its last axis")
        angles: NDArray[np.float64] = np.zeros_like(wanted) + np.asarray(guess)
        for _ in range(NEWTON_STEPS):
            miss = wanted - self.inverse(angles)
            if np.all(np.abs(miss) < CONVERGED):
                return angles
            step = np.linalg.pinv(self.jacobian(angles)) @ np.nan_to_num(miss)[..., None]
            angles += np.clip(step[..., 0], -LONGEST_STEP, LONGEST_STEP)
        worst = wanted.reshape(-1, 2)[np.argmax(np.abs(miss).reshape(-1, 2).max(axis=1))]
        raise InputError(f"no tilt gives the extensions {worst.tolist()} m; they are out of the cylinders' reach")

    def torque(
        self, angles: ArrayLike, rates: ArrayLike = REST, accelerations: ArrayLike = REST
    ) -> NDArray[np.float64]:
        """The generalised torques that this motion takes."""
        return self._torque({"angles": angles, "rates": rates, "accelerations": accelerations})

    def force(self, angles: ArrayLike, rates: ArrayLike = REST, accelerations: ArrayLike = REST) -> NDArray[np.float64]:
        """The cylinders' forces that give this motion; with the angles alone, those that hold the cabin still."""
        transposed = np.swapaxes(self.jacobian(angles), -1, -2)
        return np.linalg.solve(transposed, self.torque(angles, rates, accelerations)[..., None])[..., 0].astype(float)
