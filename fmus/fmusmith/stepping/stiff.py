"""Hairer and Wanner's Rodas4: linearly implicit, L-stable, of order 4(3), with the exact sparse Jacobian."""

from abc import abstractmethod
from typing import Annotated, TypeAlias

from fmusmith.stepping.memory import Numbers, States
from fmusmith.stepping.stepper import Stepper

# The derivatives' rates of change with time, then the Jacobian's structural non-zeros.
Slopes: TypeAlias = Annotated[Numbers, "SLOPES"]

GAMMA = 0.25


class Stiff(Stepper):
    SLOPES: int
    ORDER: list[int]
    ROW_START: list[int]
    COLUMN: list[int]
    DIAGONAL: list[int]
    CELL_OF_SLOPE: list[int]

    slopes: Slopes
    by_time: Annotated[Numbers, "STATES", "slopes"]
    factors: Annotated[Numbers, "CELLS"]
    work: States
    k1: States
    k2: States
    k3: States
    k4: States
    k5: States

    @abstractmethod
    def jacobian(self, time: float, x: States, out: Slopes) -> None: ...

    def growth(self, error: float) -> float:
        return float(error**-0.25)

    def is_stiff(self, stride: float) -> bool:
        return False

    def attempt(self, stride: float, covers_step: bool) -> float:
        h = stride
        self.factorize(h)
        self.k1[:] = self.slope + 0.25 * h * self.by_time
        self.solve(self.k1)

        self.stage[:] = self.x + 1.544 * self.k1
        self.derivatives(self.time + 0.386 * h, self.stage, self.k2)
        self.k2[:] = self.k2 - 0.1043 * h * self.by_time - 5.6688 / h * self.k1
        self.solve(self.k2)

        self.stage[:] = self.x + 0.9466785280815826 * self.k1 + 0.2557011698983284 * self.k2
        self.derivatives(self.time + 0.21 * h, self.stage, self.k3)
        self.k3[:] = (
            self.k3 + 0.1035 * h * self.by_time - (2.430093356833875 * self.k1 + 0.2063599157091915 * self.k2) / h
        )
        self.solve(self.k3)

        self.stage[:] = (
            self.x + 3.314825187068521 * self.k1 + 2.896124015972201 * self.k2 + 0.9986419139977817 * self.k3
        )
        self.derivatives(self.time + 0.63 * h, self.stage, self.k4)
        self.k4[:] = (
            self.k4
            - 0.0362 * h * self.by_time
            - (0.1073529058151375 * self.k1 + 9.594562251023355 * self.k2 + 20.47028614809616 * self.k3) / h
        )
        self.solve(self.k4)

        self.stage[:] = (
            self.x
            + 1.221224509226641 * self.k1
            + 6.019134481288629 * self.k2
            + 12.53708332932087 * self.k3
            - 0.687886036105895 * self.k4
        )
        self.derivatives(self.time + h, self.stage, self.k5)
        self.k5[:] = self.k5 + (1.0 / h) * (
            7.496443313967647 * self.k1
            - 10.24680431464352 * self.k2
            - 33.99990352819905 * self.k3
            + 11.7089089320616 * self.k4
        )
        self.solve(self.k5)

        self.stage[:] = self.stage + self.k5
        self.derivatives(self.time + h, self.stage, self.error)
        self.error[:] = self.error + (1.0 / h) * (
            8.083246795921522 * self.k1
            - 7.981132988064893 * self.k2
            - 31.52159432874371 * self.k3
            + 16.31930543123136 * self.k4
            - 6.058818238834054 * self.k5
        )
        self.solve(self.error)

        self.trial[:] = self.stage + self.error
        self.violation = self.checked_derivatives(self.time + h, self.trial, self.end_slope)
        return self.error_share()

    def factorize(self, h: float) -> None:
        """LU of 1 / (GAMMA h) - Jacobian, keeping the pivots' reciprocals.

        It does not pivot: a poor pivot shows as a large error, and the shorter stride makes the diagonal dominant.
        """
        self.jacobian(self.time, self.x, self.slopes)
        for i in range(self.SLOPES):
            # sqrt(x) has an infinite slope at 0, which a tank that starts empty must still get away from.
            if not abs(self.slopes[i]) < 1e300:
                self.slopes[i] = 0.0
        self.factors[:] = 0.0
        for i in range(self.SLOPES - self.STATES):
            self.factors[self.CELL_OF_SLOPE[i]] = -self.slopes[self.STATES + i]
        for row in range(self.STATES):
            for cell in range(self.ROW_START[row], self.ROW_START[row + 1]):
                self.work[self.COLUMN[cell]] = self.factors[cell]
            self.work[row] += 1.0 / (GAMMA * h)
            for cell in range(self.ROW_START[row], self.DIAGONAL[row]):
                pivot = self.COLUMN[cell]
                multiple = self.work[pivot] * self.factors[self.DIAGONAL[pivot]]
                self.work[pivot] = multiple
                for above in range(self.DIAGONAL[pivot] + 1, self.ROW_START[pivot + 1]):
                    self.work[self.COLUMN[above]] -= multiple * self.factors[above]
            self.work[row] = 1.0 / self.work[row]
            for cell in range(self.ROW_START[row], self.ROW_START[row + 1]):
                self.factors[cell] = self.work[self.COLUMN[cell]]

    def solve(self, vector: States) -> None:
        for row in range(self.STATES):
            total = vector[self.ORDER[row]]
            for cell in range(self.ROW_START[row], self.DIAGONAL[row]):
                total -= self.factors[cell] * self.work[self.COLUMN[cell]]
            self.work[row] = total
        for done in range(self.STATES):
            row = self.STATES - 1 - done
            total = self.work[row]
            for cell in range(self.DIAGONAL[row] + 1, self.ROW_START[row + 1]):
                total -= self.factors[cell] * self.work[self.COLUMN[cell]]
            self.work[row] = total * self.factors[self.DIAGONAL[row]]
            vector[self.ORDER[row]] = self.work[row]
