"""Linear systems of signals, solved so that the zeros in them cost nothing."""

import graphlib
from itertools import combinations_with_replacement

import numpy as np

from fmusmith.math import Matrix, Scalar, Vector, array, cross, inv, is_zero, where, zeros

# Up to this size an explicit inverse is cheapest, and serves the transpose too.
SMALL = 3


class Symmetric:
    """The factors L D L' of a positive definite matrix, of which only the lower triangle is read."""

    def __init__(self, matrix: Matrix) -> None:
        rest = mirrored(matrix)
        entries, left = pattern(rest), list(range(len(rest)))
        # A pivot that is tiny beside its scale is rounding.
        self.pivots, self.scales = zeros(len(rest)), matrix.diagonal()
        self.columns: list[tuple[int, Scalar, dict[int, Scalar]]] = []
        while left:
            # The unknown with the fewest neighbours goes first, which keeps most of the zeros.
            k = left.pop(int(entries[np.ix_(left, left)].sum(axis=1).argmin()))
            self.pivots[k], others = rest[k, k], [i for i in left if entries[i, k]]
            inverse = reciprocal(rest[k, k])
            column = {i: rest[i, k] * inverse for i in others}
            for j, i in combinations_with_replacement(others, 2):
                rest[i, j] = rest[j, i] = rest[i, j] - rest[i, k] * column[j]
            entries[np.ix_(others, others)] = True
            self.columns.append((k, inverse, column))

    def solve(self, right: Vector) -> Vector:
        x = array(right)
        for k, _, column in self.columns:
            for i, factor in column.items():
                x[i] = x[i] - factor * x[k]
        for k, inverse, column in reversed(self.columns):
            x[k] = x[k] * inverse - sum(factor * x[i] for i, factor in column.items())
        return x


def reciprocal(pivot: Scalar) -> Scalar:
    """A zero is left for the caller to find among the pivots, and to name."""
    return 0.0 if is_zero(pivot) else 1 / pivot


def mirrored(lower: Matrix) -> Matrix:
    """The symmetric matrix with this lower triangle."""
    return where(np.tri(len(lower), dtype=bool), lower, lower.T)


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


def _small_inverse(square: Matrix) -> Matrix:
    """By cofactors, which unlike `inv` makes no choice of pivots while the model runs."""
    if len(square) < SMALL:
        return inv(square)
    cofactors = array([cross(square[i - 2], square[i - 1]) for i in range(SMALL)])
    return cofactors.T / (square[0] @ cofactors[0])


def _by_blocks(matrix: Matrix, order: list[list[int]], right: Vector, *, transposed: bool = False) -> Vector:
    x = zeros(len(right))
    for block in order:
        square = matrix[np.ix_(block, block)]
        rest = right[block] - (matrix.T if transposed else matrix)[block] @ x
        if len(block) <= SMALL:
            inverse = _small_inverse(square)
            x[block] = (inverse.T if transposed else inverse) @ rest
        else:
            # The normal equations need no pivoting, keep the zeros, and serve the transpose too.
            factors = Symmetric(square.T @ square)
            x[block] = square @ factors.solve(rest) if transposed else factors.solve(square.T @ rest)
    return x
