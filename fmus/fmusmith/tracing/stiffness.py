"""What the stiff method needs of a model, and whether it is worth having."""

import casadi as ca
import numpy as np

from fmusmith.program import Routine, RoutineName
from fmusmith.stepping.constants import SolverTables
from fmusmith.tracing.behaviour import stacked
from fmusmith.tracing.derivatives import jacobian
from fmusmith.tracing.layout import SlotLayout
from fmusmith.tracing.sparse import FactorTables, batches, dependence, factor_pattern
from fmusmith.tracing.switching import Switching

# Unless the class asks for the stiff method, an exact Jacobian is built only if it takes about this many operations.
# Otherwise it comes from difference quotients, which need no code of their own.
LARGEST_EXACT_JACOBIAN = 5_000
# Nor is the method built in at all if its factors would have more entries than this.
MOST_FACTOR_ENTRIES = 1_000_000


def stiff_method(
    solver: str, layout: SlotLayout, switching: Switching, factors: FactorTables
) -> tuple[dict[RoutineName, Routine], SolverTables]:
    """Its routines and its constants."""
    size = layout.x.numel()
    pattern = switching.jacobian_pattern() if solver != "explicit" else ca.Sparsity(0, 0)
    if solver == "auto" and max(pattern.nnz(), factor_pattern(pattern)[0].nnz()) > MOST_FACTOR_ENTRIES:
        pattern = ca.Sparsity(0, 0)
    is_built, batched = pattern.size1() > 0, batches(pattern)
    evaluation = len(switching.switches.in_derivatives) + 10 * size
    routines: dict[RoutineName, Routine] = {}
    jacobian_cost = evaluation * (batched.size2() + 1)
    if is_built and (solver == "stiff" or jacobian_cost <= LARGEST_EXACT_JACOBIAN):
        slopes = ca.project(jacobian(switching.rates, layout.x), pattern)
        routines["jacobian"] = layout.routine(stacked([jacobian(switching.rates, layout.time), *slopes.nonzeros()]))
        jacobian_cost = routines["jacobian"].function.n_instructions()
    cells, _ = factors.add(pattern)
    widths = np.diff(factors.row_start)
    linear_algebra = float(np.sum(widths**2)) + 24 * widths.sum()
    return routines, SolverTables(
        HAS_EXPLICIT=int(solver != "stiff" or not is_built),
        HAS_STIFF=int(is_built),
        STIFF_COST=float(1.2 + (jacobian_cost + linear_algebra) / (6 * evaluation + 1)),
        HAS_JACOBIAN=int("jacobian" in routines),
        DERIVATIVES_READ_TIME=int(dependence(ca.vertcat(switching.rates, switching.edges), layout.time).nnz() > 0),
        SLOPES=size + pattern.nnz(),
        FIRST_SLOPE=tuple(pattern.colind()),
        ROW_OF_SLOPE=tuple(pattern.row()),
        CELL_OF_SLOPE=tuple(cells),
        STATE_BATCHES=batched.size2(),
        FIRST_OF_STATE_BATCH=tuple(batched.colind()),
        BATCHED_STATES=tuple(batched.row()),
    )
