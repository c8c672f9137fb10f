"""Sparse LU factors, whose pattern is fixed by the build. Each linear system is one stretch of the rows."""

from typing import Annotated, TypeAlias

from fmusmith.stepping.constants import FactorPattern
from fmusmith.stepping.subset import Numbers
from fmusmith.stepping.system import System

Unknowns: TypeAlias = Annotated[Numbers, "ROWS"]


class Factors(System, FactorPattern):
    factors: Annotated[Numbers, "CELLS"]
    work: Unknowns

    def clear_rows(self, first: int, end: int) -> None:
        for cell in range(self.ROW_START[first], self.ROW_START[end]):
            self.factors[cell] = 0.0

    def decompose(self, first: int, end: int) -> None:
        """In place and without pivoting. The diagonal keeps the pivots' reciprocals."""
        for row in range(first, end):
            for cell in range(self.ROW_START[row], self.ROW_START[row + 1]):
                self.work[self.COLUMN[cell]] = self.factors[cell]
            for cell in range(self.ROW_START[row], self.DIAGONAL[row]):
                pivot = self.COLUMN[cell]
                multiple = self.work[pivot] * self.factors[self.DIAGONAL[pivot]]
                self.work[pivot] = multiple
                for above in range(self.DIAGONAL[pivot] + 1, self.ROW_START[pivot + 1]):
                    self.work[self.COLUMN[above]] -= multiple * self.factors[above]
            self.work[row] = 1.0 / self.work[row]
            for cell in range(self.ROW_START[row], self.ROW_START[row + 1]):
                self.factors[cell] = self.work[self.COLUMN[cell]]

    def solve(self, first: int, end: int, vector: Unknowns) -> None:
        for row in range(first, end):
            total = vector[self.ORDER[row]]
            for cell in range(self.ROW_START[row], self.DIAGONAL[row]):
                total -= self.factors[cell] * self.work[self.COLUMN[cell]]
            self.work[row] = total
        for done in range(end - first):
            row = end - 1 - done
            total = self.work[row]
            for cell in range(self.DIAGONAL[row] + 1, self.ROW_START[row + 1]):
                total -= self.factors[cell] * self.work[self.COLUMN[cell]]
            self.work[row] = total * self.factors[self.DIAGONAL[row]]
            vector[self.ORDER[row]] = self.work[row]
