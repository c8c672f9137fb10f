"""Hairer and Wanner's Rodas4: linearly implicit, L-stable, of order 4(3), with a sparse Jacobian."""

from abc import abstractmethod
from typing import Annotated, TypeAlias

from fmusmith.stepping.constants import SolverTables
from fmusmith.stepping.factors import Factors
from fmusmith.stepping.solvers.accuracy import Accuracy
from fmusmith.stepping.subset import Numbers, States

# The derivatives' rates of change with time, then the Jacobian's structural non-zeros, column by column.
Slopes: TypeAlias = Annotated[Numbers, "SLOPES"]

GAMMA = 0.25
# A difference quotient moves a state by this share of its size, or by this many times its rounding if that is more.
STATE_SHIFT = 1e-8
ROUNDINGS = 1e7


class Stiff(Accuracy, Factors, SolverTables):
    slopes: Slopes
    by_time: Annotated[Numbers, "STATES", "slopes"]
    jacobian_known: bool

    @abstractmethod
    def jacobian(self, time: float, x: States, out: Slopes) -> None:
        """Called only with HAS_JACOBIAN."""

    def has_exact_jacobian(self) -> bool:
        return bool(self.HAS_JACOBIAN)

    def rodas(self, h: float) -> float:
        self.factorize(h)
        self.k1[:] = self.slope + 0.25 * h * self.by_time
        self.solve_states(self.k1)

        self.stage[:] = self.x + 1.544 * self.k1
        self.flow(self.time + 0.386 * h, self.stage, self.k2)
        self.k2[:] = self.k2 - 0.1043 * h * self.by_time - 5.6688 / h * self.k1
        self.solve_states(self.k2)

        self.stage[:] = self.x + 0.9466785280815826 * self.k1 + 0.2557011698983284 * self.k2
        self.flow(self.time + 0.21 * h, self.stage, self.k3)
        self.k3[:] = (
            self.k3 + 0.1035 * h * self.by_time - (2.430093356833875 * self.k1 + 0.2063599157091915 * self.k2) / h
        )
        self.solve_states(self.k3)

        self.stage[:] = (
            self.x + 3.314825187068521 * self.k1 + 2.896124015972201 * self.k2 + 0.9986419139977817 * self.k3
        )
        self.flow(self.time + 0.63 * h, self.stage, self.k4)
        self.k4[:] = (
            self.k4
            - 0.0362 * h * self.by_time
            - (0.1073529058151375 * self.k1 + 9.594562251023355 * self.k2 + 20.47028614809616 * self.k3) / h
        )
        self.solve_states(self.k4)

        self.stage[:] = (
            self.x
            + 1.221224509226641 * self.k1
            + 6.019134481288629 * self.k2
            + 12.53708332932087 * self.k3
            - 0.687886036105895 * self.k4
        )
        self.flow(self.time + h, self.stage, self.k5)
        self.k5[:] = self.k5 + (1.0 / h) * (
            7.496443313967647 * self.k1
            - 10.24680431464352 * self.k2
            - 33.99990352819905 * self.k3
            + 11.7089089320616 * self.k4
        )
        self.solve_states(self.k5)

        self.stage[:] = self.stage + self.k5
        self.flow(self.time + h, self.stage, self.error)
        self.error[:] = self.error + (1.0 / h) * (
            8.083246795921522 * self.k1
            - 7.981132988064893 * self.k2
            - 31.52159432874371 * self.k3
            + 16.31930543123136 * self.k4
            - 6.058818238834054 * self.k5
        )
        self.solve_states(self.error)

        self.trial[:] = self.stage + self.error
        self.evaluate_trial(self.time + h)
        return self.error_share()

    def stiff_path(self) -> None:
        """The method's own cubic. Hermite's would carry the slopes' errors, which stiffness makes large."""
        self.linear[:] = (self.trial - self.x) + (
            10.12623508344586 * self.k1
            - 7.487995877610167 * self.k2
            - 34.80091861555747 * self.k3
            - 7.992771707568823 * self.k4
            + 1.025137723295662 * self.k5
        )
        self.cubic[:] = -(
            -0.6762803392801253 * self.k1
            + 6.087714651680015 * self.k2
            + 16.43084320892478 * self.k3
            + 24.76722511418386 * self.k4
            - 6.594389125716872 * self.k5
        )
        self.quadratic[:] = self.trial - self.x - self.linear - self.cubic

    def factorize(self, h: float) -> None:
        """Factors 1 / (GAMMA h) - Jacobian. A poor pivot shows as a large error, and a shorter stride mends it."""
        if not self.jacobian_known:
            self.find_jacobian(h)
        self.clear_rows(0, self.STATES)
        for i in range(self.SLOPES - self.STATES):
            self.factors[self.CELL_OF_SLOPE[i]] = -self.slopes[self.STATES + i]
        for row in range(self.STATES):
            self.factors[self.DIAGONAL[row]] += 1.0 / (GAMMA * h)
        self.decompose(0, self.STATES)

    def solve_states(self, vector: States) -> None:
        self.solve(0, self.STATES, vector)

    def find_jacobian(self, h: float) -> None:
        if self.has_exact_jacobian():
            self.jacobian(self.time, self.x, self.slopes)
        else:
            self.difference_quotients(h)
        for i in range(self.SLOPES):
            # sqrt(x) has an infinite slope at 0, which a tank that starts empty must still get away from.
            if not abs(self.slopes[i]) < 1e300:
                self.slopes[i] = 0.0
        self.jacobian_known = True

    def difference_quotients(self, h: float) -> None:
        if self.DERIVATIVES_READ_TIME:
            # Far more than the time's rounding, where the stride allows.
            shift = max(1e-4 * h, min(0.05 * h, 1e-6 * abs(self.time)), 1e-15 * abs(self.time))
            self.flow(self.time + shift, self.x, self.k1)
            self.flow(self.time - shift, self.x, self.k2)
            self.by_time[:] = (self.k1 - self.k2) / ((self.time + shift) - (self.time - shift))
        for batch in range(self.STATE_BATCHES):
            self.stage[:] = self.x
            for member in range(self.FIRST_OF_STATE_BATCH[batch], self.FIRST_OF_STATE_BATCH[batch + 1]):
                i = self.BATCHED_STATES[member]
                size = max(abs(self.x[i]), 0.01 * self.peak[i], self.least_size[i])
                self.stage[i] += max(STATE_SHIFT * size, min(ROUNDINGS * self.noise[i], size))
            self.flow(self.time, self.stage, self.k1)
            for member in range(self.FIRST_OF_STATE_BATCH[batch], self.FIRST_OF_STATE_BATCH[batch + 1]):
                i = self.BATCHED_STATES[member]
                for entry in range(self.FIRST_SLOPE[i], self.FIRST_SLOPE[i + 1]):
                    row = self.ROW_OF_SLOPE[entry]
                    self.slopes[self.STATES + entry] = (self.k1[row] - self.slope[row]) / (self.stage[i] - self.x[i])
