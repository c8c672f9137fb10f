"""Patterns of sparse matrices, as the tables that the stepper walks."""

from dataclasses import dataclass, field
from typing import Any

import casadi as ca
import numpy as np

from fmusmith.stepping.constants import FactorPattern


def dependence(expressions: Any, unknowns: Any) -> Any:
    """The pattern of which expression reads which unknown."""
    if not (expressions.numel() and unknowns.numel()):
        return ca.Sparsity(expressions.numel(), unknowns.numel())
    return ca.jacobian_sparsity(expressions, unknowns)


def product(*patterns: Any) -> Any:
    result = patterns[0]
    for pattern in patterns[1:]:
        result = ca.mtimes(ca.DM.ones(result), ca.DM.ones(pattern)).sparsity()
    return result


def closure(square: Any, most_entries: float = np.inf) -> Any:
    """The identity, and whatever a chain of its entries connects; or the first step there that is too large."""
    reached = square + ca.Sparsity.diag(square.size1())
    while reached.nnz() <= most_entries and (wider := product(reached, reached)).nnz() > reached.nnz():
        reached = wider
    return reached


def part_of(pattern: Any, rows: list[int] | None, columns: list[int]) -> Any:
    chosen = list(range(pattern.size1())) if rows is None else rows
    return pattern.sub(chosen, columns)[0] if chosen and columns else ca.Sparsity(len(chosen), len(columns))


def batches(pattern: Any) -> Any:
    """A pattern with a column for each batch, whose rows are columns of this one that have no row in common."""
    return pattern.uni_coloring() if pattern.nnz() else ca.Sparsity.dense(pattern.size2(), min(pattern.size2(), 1))


def factor_pattern(square: Any) -> tuple[Any, list[int]]:
    """That of the LU factors, and the order of the unknowns, which limits fill-in."""
    diagonal = ca.Sparsity.diag(square.size1())
    if not square.size1():
        return diagonal, []
    upper, order = (square + square.T + diagonal).ldl(True)
    return upper + upper.T + diagonal, list(order)


@dataclass
class FactorTables:
    """Row-compressed, with one system after another."""

    order: list[int] = field(default_factory=list)
    row_start: list[int] = field(default_factory=lambda: [0])
    column: list[int] = field(default_factory=list)
    diagonal: list[int] = field(default_factory=list)

    def add(self, square: Any) -> tuple[list[int], list[int]]:
        """Gives the cell of each of the system's non-zeros, and that of each unknown's diagonal."""
        pattern, order = factor_pattern(square)
        size, first_row, first_cell = len(order), len(self.order), len(self.column)
        position = np.argsort(order).astype(int)
        # The pattern is symmetric, so its columns serve as rows.
        keys = np.array(pattern.get_col(), dtype=int) * size + np.array(pattern.row(), dtype=int)

        def cells(rows: Any, columns: Any) -> list[int]:
            wanted = position[np.array(rows, dtype=int)] * size + position[np.array(columns, dtype=int)]
            return [first_cell + int(cell) for cell in np.searchsorted(keys, wanted)]

        self.order += order
        self.row_start += [first_cell + start for start in pattern.colind()[1:]]
        self.column += [first_row + column for column in pattern.row()]
        self.diagonal += cells(order, order)
        return cells(*square.get_triplet()), cells(range(size), range(size))

    def pattern(self) -> FactorPattern:
        return FactorPattern(
            ROWS=len(self.order),
            CELLS=len(self.column),
            ORDER=tuple(self.order),
            ROW_START=tuple(self.row_start),
            COLUMN=tuple(self.column),
            DIAGONAL=tuple(self.diagonal),
        )
