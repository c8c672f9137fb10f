"""The solvers without a model, and the model's core without a solver."""

import math

import numpy as np
import pytest

from fmusmith import Input, Model, Output, State, every, when
from fmusmith.math import where
from fmusmith.python.instance import Interpreter
from fmusmith.stepping.constants import REAL, Dimension, FactorPattern, Scales, SolverTables
from fmusmith.stepping.failures import DIVERGED
from fmusmith.stepping.solvers.integrator import Integrator
from fmusmith.tracing.assemble import assemble


class Solver(Integrator):
    """Of any function of time and state, with a dense Jacobian from difference quotients."""

    def __init__(self, function, x, *, explicit=True, stiff=True):
        n = len(x)
        each, starts = tuple(range(n)), tuple(range(0, n * n + 1, n))
        super().__init__(
            Dimension(n),
            Scales(NOMINAL=(0.0,) * n, MAX_STRIDE=math.inf, LINKS=0, LEADER=(), FOLLOWER=()),
            FactorPattern(
                ROWS=n,
                CELLS=n * n,
                ORDER=each,
                ROW_START=starts,
                COLUMN=each * n,
                DIAGONAL=tuple(range(0, n * n, n + 1)),
            ),
            SolverTables(
                HAS_EXPLICIT=explicit,
                HAS_STIFF=stiff,
                STIFF_COST=2.0,
                HAS_JACOBIAN=False,
                DERIVATIVES_READ_TIME=True,
                SLOPES=n + n * n,
                FIRST_SLOPE=starts,
                ROW_OF_SLOPE=each * n,
                CELL_OF_SLOPE=tuple(row * n + column for column in each for row in each),
                STATE_BATCHES=n,
                FIRST_OF_STATE_BATCH=(*each, n),
                BATCHED_STATES=each,
            ),
        )
        self.function, self.x[:] = function, x
        self.set_up(0.0, 1e-8)
        self.start_integrator()

    def flow(self, time, x, out):
        out[:] = self.function(time, x)

    def jacobian(self, time, x, out):
        raise AssertionError("there is no exact Jacobian")

    def advance(self, length):
        self.set_step(self.time, length)
        with np.errstate(all="ignore"):
            return self.integrate(length)


@pytest.mark.parametrize("without", ["stiff", "explicit"])
def test_each_method_solves_a_plain_function(without):
    solver = Solver(lambda time, x: [x[1], math.cos(time) - 4 * x[0]], [1.0, 0.0], **{without: False})
    assert solver.advance(1.0) and solver.advance(2.0)
    assert solver.x[0] == pytest.approx((math.cos(3) + 2 * math.cos(6)) / 3, abs=1e-7)


def test_a_stiff_plain_function_gets_the_stiff_method():
    """Prothero and Robinson's equation."""
    solver = Solver(lambda time, x: -1e7 * (x - math.cos(time)) - math.sin(time), [1.0])
    assert solver.advance(2.0) and solver.is_stiff
    assert solver.x[0] == pytest.approx(math.cos(2), abs=1e-7)


def test_a_plain_function_that_is_not_finite_names_its_state():
    solver = Solver(lambda time, x: [1.0, math.nan if time > 0.5 else 1.0], [0.0, 0.0], stiff=False)
    assert not solver.advance(1.0)
    assert (solver.failure, solver.culprit, solver.time) == (DIVERGED, 1, pytest.approx(0.5))


class Tank(Model):
    inflow = Input(1.0)
    level = State(0.0)
    sampled = State(0.0)
    flushes = State(0.0)
    doubled = Output()

    def initialize(self):
        self.level = 0.125 * self.inflow

    def equations(self):
        self.der(self.level, where(self.level > 0.9, 0.5, 1.0) * self.inflow)
        self.doubled = 2 * self.level

    @every(0.375)
    def sample(self):
        self.sampled = self.level

    @when(lambda self: self.level > 1.2)
    def flush(self):
        self.level = 0.0
        self.flushes += 1


def test_the_core_runs_under_a_solver_of_the_importers_own():
    """Euler's method fills the tank from 0.25 to 1 at 0.375 s, half as fast to 1.25 at 0.625 s, and from 0 again."""
    program = assemble(Tank())
    slots = {name: slot for slot, name in program.names.items()}
    core = Interpreter(program, print)
    assert not isinstance(core, Integrator)
    assert core.enter_initialization() and core.set_number(slots["inflow"], REAL, 2.0) and core.exit_initialization()
    assert core.begin_step(0.0, 0.875)
    while core.elapsed < core.length:
        until = min(core.run_due(), core.elapsed + 0.125)
        core.choose_modes()
        core.x += (until - core.elapsed) * core.slope
        core.time = core.elapsed = until
        core.touch()
        assert core.settle()
    core.end_step()
    assert core.make_readable(slots["doubled"], REAL) and core.end_run()
    assert [core.values[slots[name]] for name in ("level", "doubled", "sampled", "flushes")] == [0.5, 1.0, 0.25, 1]
