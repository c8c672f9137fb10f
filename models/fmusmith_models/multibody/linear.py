"""Linear systems of signals, solved so that the zeros in them cost nothing."""

import graphlib

import numpy as np

from fmusmith.math import Matrix, Vector, array, inv, is_zero, solve, zeros

# Up to this size an explicit inverse is cheapest, and serves the transpose too.
SMALL = 3


class Symmetric:
    """The factors L D L' of a positive definite matrix, of which only the lower triangle is read."""

    def __init__(self, matrix: Matrix) -> None:
        size = len(matrix)
        self.lower, self.pivots, self.inverses, scaled = zeros((size, size)), zeros(size), zeros(size), zeros(size)
        for i in range(size):
            for j in range(i):
                scaled[j] = matrix[i, j] - _dot(scaled[:j], self.lower[j, :j])
                self.lower[i, j] = scaled[j] * self.inverses[j]
            self.pivots[i] = matrix[i, i] - _dot(scaled[:i], self.lower[i, :i])
            self.inverses[i] = np.nan if is_zero(self.pivots[i]) else 1 / self.pivots[i]

    def solve(self, right: Vector) -> Vector:
        x = array(right)
        for i in range(len(x)):
            x[i] = x[i] - _dot(self.lower[i, :i], x[:i])
        for i in reversed(range(len(x))):
            x[i] = x[i] * self.inverses[i] - _dot(self.lower[i + 1 :, i], x[i + 1 :])
        return x


def _dot(a: Vector, b: Vector) -> Vector:
    return sum(x * y for x, y in zip(a, b))


def pattern(matrix: Matrix) -> Matrix:
    return np.array([not is_zero(entry) for entry in matrix.flat], dtype=bool).reshape(matrix.shape)


def matching(entries: Matrix) -> list[int]:
    """For each column, a row of its own in which it has an entry, or -1 (Kuhn's augmenting paths)."""
    column_of: dict[int, int] = {}

    def place(column: int, seen: set[int]) -> bool:
        for row in np.flatnonzero(entries[:, column]).tolist():
            if row not in seen:
                seen.add(row)
                if row not in column_of or place(column_of[row], seen):
                    column_of[row] = column
                    return True
        return False

    for column in range(entries.shape[1]):
        place(column, set())
    row_of = {column: row for row, column in column_of.items()}
    return [row_of.get(column, -1) for column in range(entries.shape[1])]


class Blocks:
    """A square matrix, solved in the smallest blocks that can be taken one after another."""

    def __init__(self, matrix: Matrix) -> None:
        entries = pattern(matrix)
        self.rows = matching(entries)
        self.matrix = matrix[self.rows]
        reaches = np.linalg.matrix_power(entries[self.rows], len(matrix))
        block_of = [tuple(np.flatnonzero(mutual).tolist()) for mutual in reaches & reaches.T]
        needs = {b: sorted({block_of[j] for j in np.flatnonzero(reaches[b[0]])} - {b}) for b in block_of}
        self.order = [list(block) for block in graphlib.TopologicalSorter(needs).static_order()]

    def solve(self, right: Vector) -> Vector:
        return _by_blocks(self.matrix, self.order, right[self.rows])

    def solve_transposed(self, right: Vector) -> Vector:
        return _by_blocks(self.matrix, self.order[::-1], right, transposed=True)[np.argsort(self.rows).tolist()]


def _by_blocks(matrix: Matrix, order: list[list[int]], right: Vector, *, transposed: bool = False) -> Vector:
    x = zeros(len(right))
    for block in order:
        square = matrix[np.ix_(block, block)]
        rest = right[block] - (matrix.T if transposed else matrix)[block] @ x
        if len(block) <= SMALL:
            x[block] = (inv(square).T if transposed else inv(square)) @ rest
        else:
            x[block] = solve(square.T if transposed else square, rest)
    return x
