"""Gaussian elimination with partial pivoting, on signals. Zeros and constants are used while tracing."""

import math
from typing import Any

import casadi as ca
import numpy as np

from fmusmith.support.errors import MisuseError
from fmusmith.tracing.unlocated import is_below

SINGULAR = "this matrix is singular whatever the signals are; check it for a row or column of zeros"


class _Elimination:
    """Each step takes the column with the fewest entries left, so a triangular matrix needs no pivoting at all."""

    def __init__(self, square: Any, right: Any) -> None:
        self.size = size = square.size1()
        self.rows = [ca.densify(row) for row in ca.vertsplit(ca.horzcat(square, right))]
        self.entries = np.zeros((size, size), dtype=bool)
        self.entries[square.sparsity().get_triplet()] = True
        self.counts = self.entries.sum(axis=0).astype(float)
        # The row and the column of each pivot, and the condition of each exchange of rows.
        self.pivots: list[tuple[int, int]] = []
        self.exchanges: list[Any] = []
        while len(self.pivots) < size and self._step(int(self.counts.argmin())):
            pass

    def _step(self, column: int) -> bool:
        touched = np.flatnonzero(self.entries[:, column]).tolist()
        values = {row: self.rows[row][column] for row in touched}
        candidates = [row for row in touched if not values[row].is_zero()]
        if not candidates:
            return False
        known = [row for row in candidates if values[row].is_constant()]
        top = max(known, key=lambda row: abs(float(values[row])), default=candidates[0])
        others = [row for row in candidates if row != top]
        self.counts -= self.entries[touched].sum(axis=0)
        for row in others:
            if row not in known:
                self._exchange_if_larger(row, top, column)
        pivot = self.rows[top][column]
        # Below a pivot of zero there are only zeros, and the determinant is then 0, not NaN.
        divisor = pivot + (pivot == 0)
        for row in others:
            self.rows[row] = self.rows[row] - self.rows[row][column] / divisor * self.rows[top]
            self.rows[row][column] = 0
            self.entries[row] |= self.entries[top]
        self.entries[top] = self.entries[:, column] = False
        self.counts += self.entries[touched].sum(axis=0)
        self.counts[column] = math.inf
        self.pivots.append((top, column))
        return True

    def _exchange_if_larger(self, row: int, top: int, column: int) -> None:
        lower, upper = self.rows[row], self.rows[top]
        # A change of pivot is no jump of the result.
        exchange = is_below(ca.fabs(upper[column]), ca.fabs(lower[column]))
        self.rows[row], self.rows[top] = ca.if_else(exchange, upper, lower), ca.if_else(exchange, lower, upper)
        self.entries[row] = self.entries[top] = self.entries[row] | self.entries[top]
        self.exchanges.append(exchange)


def solve(square: Any, right: Any) -> Any:
    size = square.size1()
    if ca.sprank(square.sparsity()) < size:
        raise MisuseError(SINGULAR)
    if size == 2 and square.is_dense() and not square.is_constant():
        # For two unknowns Cramer's rule is as accurate as pivoting (Higham, Accuracy and Stability, 1.10.1).
        adjugate = ca.blockcat(square[1, 1], -square[0, 1], -square[1, 0], square[0, 0])
        return ca.mtimes(adjugate, right) / determinant(square)
    done = _Elimination(square, right)
    if len(done.pivots) < size:
        raise MisuseError(SINGULAR)
    unknowns = ca.SX.zeros(size, right.size2())
    for row, column in reversed(done.pivots):
        line = done.rows[row]
        unknowns[column, :] = (line[:, size:] - ca.mtimes(ca.sparsify(line[:, :size]), unknowns)) / line[column]
    return unknowns


def determinant(square: Any) -> Any:
    size = square.size1()
    if size <= 2:
        return ca.densify(ca.det(square))
    done = _Elimination(square, ca.SX(size, 0))
    if len(done.pivots) < size:
        return ca.SX(0)
    columns = np.array([column for _, column in sorted(done.pivots)])
    inversions = int(np.triu(columns[:, None] > columns).sum())
    factors = [done.rows[row][column] for row, column in done.pivots] + [1 - 2 * swap for swap in done.exchanges]
    return math.prod(factors, start=ca.SX((-1) ** inversions))


def cholesky(square: Any) -> Any:
    """As in NumPy, only the lower triangle is read."""
    factor = ca.SX.zeros(square.shape)
    for j in range(square.size1()):
        rest = square[j:, j] - ca.mtimes(factor[j:, :], ca.sparsify(factor[j, :]).T)
        factor[j:, j] = rest / ca.sqrt(rest[0])
    return factor
