"""The pattern of the LU factors that the stiff solver fills in."""

import heapq
from typing import Any

import numpy as np


def factor_tables(sparsity: Any) -> dict[str, list[int]]:
    """Row-compressed tables, after an ordering that limits fill-in, for a Jacobian of this CasADi sparsity."""
    size = sparsity.size1()
    order = list((sparsity + sparsity.T + sparsity.diag(size)).amd()) if size else []
    position = np.argsort(order).tolist()
    entries = [(position[row], position[column]) for row, column in zip(*sparsity.get_triplet())]
    rows = [{row} for row in range(size)]
    for row, column in entries:
        rows[row].add(column)
    upper: list[set[int]] = []
    for row, columns in enumerate(rows):
        pivots = sorted(column for column in columns if column < row)
        while pivots:
            for fill in upper[heapq.heappop(pivots)] - columns:
                columns.add(fill)
                if fill < row:
                    heapq.heappush(pivots, fill)
        upper.append({column for column in columns if column > row})
    cells = [(row, column) for row, columns in enumerate(rows) for column in sorted(columns)]
    index = {cell: number for number, cell in enumerate(cells)}
    return {
        "ORDER": order,
        "ROW_START": np.cumsum([0, *map(len, rows)]).tolist(),
        "COLUMN": [column for _, column in cells],
        "DIAGONAL": [index[row, row] for row in range(size)],
        "CELL_OF_SLOPE": [index[entry] for entry in entries],
    }
