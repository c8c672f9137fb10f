"""Equilibria and linear models, from exact derivatives."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import casadi as ca
import numpy as np
from numpy.typing import NDArray

from fmusmith.language.model import Model
from fmusmith.language.structure import configured
from fmusmith.program import Program, Routine, TracedMethod
from fmusmith.python.instance import Instance
from fmusmith.support.errors import InputError, SimulationError, suggest
from fmusmith.tracing.assemble import assemble
from fmusmith.tracing.derivatives import jacobian

RESIDUAL = 1e-8
MOST_DENSE, NEWTON_STEPS, SINGULAR_PIVOT = 200, 50, 1e-10


@dataclass(frozen=True)
class Equilibrium:
    """Values by variable name; `point["torque"]` looks in all four."""

    states: dict[str, Any]
    inputs: dict[str, Any]
    outputs: dict[str, Any]
    parameters: dict[str, Any]

    def __getitem__(self, name: str) -> Any:
        known = self.parameters | self.states | self.inputs | self.outputs
        if name not in known:
            raise InputError(f'there is no state, input or output "{name}"; {suggest(name, known)}')
        return known[name]


class _System:
    """The model as functions of its block: continuous, or else sampled by one clock."""

    def __init__(self, model: Model | type[Model], parameters: Mapping[str, Any], time: float) -> None:
        self.program = program = assemble(configured(model, dict(parameters)))
        if program.algorithms:
            raise InputError(f"{program.name}: an Algorithm has no exact derivatives; derive the class from Model")
        instance = Instance(program, lambda _: None)
        instance.set_up(time, 0.0)
        instance.checked(instance.initialize)
        first_state = program.block.FIRST_STATE
        self.point = instance.values[: first_state + program.block.STATES].copy()
        self.block = block = ca.SX.sym("block", len(self.point))

        def evaluate(routine: Routine, slots: Any) -> Any:
            extra = ca.SX.zeros(routine.function.nnz_in(3))
            values, x = ca.vertsplit(slots, [0, first_state, len(self.point)])
            return routine.function(time, values, x, extra)

        def apply(routines: Iterable[Routine], slots: Any) -> Any:
            slots = ca.SX(slots)
            for routine in (routine for routine in routines if routine.targets):
                slots[list(routine.targets)] = evaluate(routine, slots)[: len(routine.targets)]
            return slots

        self.period = _period(program)
        samples = [m.routine for m in program.methods[: len(program.clocks)] if isinstance(m, TracedMethod)]
        sampled = apply(samples, block)
        self.results = apply(program.groups.values(), sampled)
        reals = [variable for variable in program.variables if variable.kind == "Real"]
        self.inputs = [slot for variable in reals if variable.role == "input" for slot in variable.slots]
        self.outputs = [slot for variable in reals if variable.output for slot in variable.slots]
        if self.period is None:
            self.states = list(range(first_state, len(self.point)))
            self.motion = evaluate(program.derivatives, block)
        else:
            assigned = sorted({slot for routine in samples for slot in routine.targets})
            real_slots = {slot for variable in reals for slot in variable.slots}
            self.states = [s for s in assigned if s in real_slots and ca.depends_on(self.results, block[s])]
            self.motion = _rows(sampled, self.states)
        # The stepper's own slots have no place in the source, and the model may use their names.
        declared = (variable for variable in program.variables if variable.place)
        self.names = {s: n for v in declared for s, n in zip(v.slots, v.element_names()) if s < len(self.point)}

    def slots(self, name: str) -> list[int]:
        """The slots of a whole variable, or of one element."""
        found = [slot for slot, element in self.names.items() if element == name or element.startswith(f"{name}[")]
        if not found:
            raise InputError(f'{self.program.name} has no "{name}"; {suggest(name, self.names.values())}')
        return found

    def given(self, values: Mapping[str, Any]) -> dict[int, float]:
        result: dict[int, float] = {}
        for name, value in values.items():
            slots, numbers = self.slots(name), np.ravel(value).astype(float)
            if len(numbers) not in (1, len(slots)):
                raise InputError(f"{self.program.name}: {name} takes {len(slots)} numbers, not {len(numbers)}")
            result |= dict(zip(slots, np.broadcast_to(numbers, len(slots))))
        return result

    def move_to(self, values: dict[int, float]) -> None:
        for slot, value in values.items():
            self.point[slot] = value

    def at_point(self, expression: Any) -> NDArray[np.float64]:
        return np.array(ca.Function("at", [self.block], [expression])(self.point), dtype=float)

    def slopes(self, expression: Any, slots: list[int]) -> Any:
        return jacobian(expression, _rows(self.block, slots))


def _rows(column: Any, slots: list[int]) -> Any:
    return column[slots] if slots else ca.SX(0, 1)


def _period(program: Program) -> float | None:
    timings = {(float(clock.period.start[0]), float(clock.offset.start[0])) for clock in program.clocks}
    has_steppers = len(program.clocks) + program.schedule.EVENTS < program.schedule.FIRST_INITIALIZER
    if len(timings) > 1 or (timings and program.block.STATES) or has_steppers:
        raise InputError(
            f"{program.name} mixes rates: it must be continuous, or sampled at one period; analyse its parts one by one"
        )
    return timings.pop()[0] if timings else None


def _sparse_root(function: Any, point: NDArray[np.float64], unknowns: list[int]) -> NDArray[np.float64] | None:
    """Newton's method, for large systems, where a trust region is slow. It gives up unless every step gains."""
    from scipy.sparse.linalg import splu

    point, worst = point.copy(), np.inf
    for _ in range(NEWTON_STEPS):
        residual, slopes = function(point)
        misses = np.array(residual).ravel()
        try:
            factors = splu(slopes.sparse())
        except RuntimeError:
            return None
        pivots, step = np.abs(factors.U.diagonal()), factors.solve(misses)
        if not pivots.min() > SINGULAR_PIVOT * pivots.max():
            return None
        point[unknowns] -= step
        if np.all(np.abs(step) <= RESIDUAL * np.abs(point[unknowns]).max()):
            return point[unknowns]
        if not np.abs(misses).max() < worst:
            return None
        worst = np.abs(misses).max()
    return None


def equilibrium(
    model: Model | type[Model],
    fixed: Mapping[str, Any] | None = None,
    *,
    free: Iterable[str] = (),
    guess: Mapping[str, Any] | None = None,
    parameters: Mapping[str, Any] | None = None,
    time: float = 0.0,
) -> Equilibrium:
    """A point where the states rest, nearest to the start values or to `guess`.

    `fixed` gives states, inputs or outputs their values. The other states are solved for, with the inputs in `free`.
    """
    from scipy.optimize import least_squares

    system = _System(model, parameters or {}, time)
    pinned = system.given(fixed or {})
    system.move_to(system.given(guess or {}) | pinned)
    unknowns = [s for s in system.states if s not in pinned] + [s for name in free for s in system.slots(name)]
    motion = system.motion if system.period is None else system.motion - _rows(system.block, system.states)
    residual = ca.vertcat(motion, _rows(system.results, list(pinned)) - ca.DM(list(pinned.values())))
    function = ca.Function("residual", [system.block], [residual, system.slopes(residual, unknowns)])

    def evaluate(values: Any, result: int) -> Any:
        system.point[unknowns] = values
        numbers = np.array(function(system.point)[result], dtype=float)
        return numbers if result else numbers.ravel()

    def misses_where_smooth(values: Any) -> Any:
        """The search backs away from NaN, but cannot go on from an infinite slope, as of an empty tank's outflow."""
        return evaluate(values, 0) * (1.0 if np.isfinite(evaluate(values, 1)).all() else np.nan)

    start = system.point[unknowns]
    is_large = residual.numel() == len(unknowns) > MOST_DENSE
    if is_large and (root := _sparse_root(function, system.point, unknowns)) is not None:
        start = root
    elif unknowns and residual.numel() and np.isfinite(misses_where_smooth(start)).all():
        fit = np.errstate(all="ignore")(least_squares)(
            misses_where_smooth, start, partial(evaluate, result=1), xtol=1e-15, ftol=1e-15, gtol=None, max_nfev=2000
        )
        start = fit.x
    misses = np.abs(evaluate(start, 0))
    if not np.all(misses <= RESIDUAL * (1 + np.nan_to_num(np.abs(evaluate(start, 1)), posinf=0) @ np.abs(start))):
        worst = [*system.states, *pinned][int(np.argmax(misses))]
        raise SimulationError(
            f"{system.program.name}: found no equilibrium ({system.names[worst]} is off by {misses.max():.3g}); "
            "free an input with free=[...], or give a better guess"
        )
    results = system.at_point(system.results).ravel()
    values = {v: results[v.slots].reshape(v.shape)[()] for v in system.program.variables if v.kind != "String"}
    states = {variable.name: value for variable, value in values.items() if variable.offset in system.states}
    inputs = {variable.name: value for variable, value in values.items() if variable.role == "input"}
    outputs = {variable.name: value for variable, value in values.items() if variable.output}
    moved = {
        v.name: value for v, value in values.items() if v.role == "parameter" and {*v.slots} & {*pinned, *unknowns}
    }
    return Equilibrium(states, inputs, outputs, dict(parameters or {}) | moved)


def linearize(
    model: Model | type[Model],
    at: Equilibrium | Mapping[str, Any] | None = None,
    *,
    inputs: Iterable[str] | None = None,
    outputs: Iterable[str] | None = None,
    period: float | None = None,
    parameters: Mapping[str, Any] | None = None,
    time: float = 0.0,
) -> Any:
    """A `scipy.signal.StateSpace` with `state_names`, `input_names` and `output_names`.

    It is taken at the start values, changed by `at`. A sampled model gives a discrete system, and so does a
    continuous one with `period`, through a zero-order hold.
    """
    from scipy.signal import StateSpace

    if isinstance(at, Equilibrium):
        parameters, at = at.parameters | dict(parameters or {}), at.states | at.inputs
    system = _System(model, parameters or {}, time)
    point = system.given(at or {})
    for variable in system.program.variables:
        if variable.storage == "computed" and not point.keys().isdisjoint(variable.slots):
            raise InputError(f"{variable.name} follows from the states; find a point with that value by equilibrium()")
    system.move_to(point)
    input_slots = system.inputs if inputs is None else [s for name in inputs for s in system.slots(name)]
    output_slots = system.outputs if outputs is None else [s for name in outputs for s in system.slots(name)]
    matrices: Any = [
        system.at_point(system.slopes(expression, slots)).reshape(expression.numel(), len(slots))
        for expression in (system.motion, _rows(system.results, output_slots))
        for slots in (system.states, input_slots)
    ]
    if not all(np.isfinite(matrix).all() for matrix in matrices):
        raise SimulationError(f"{system.program.name} has no finite derivative at this point; choose another with at=")
    if system.period is not None and period not in (None, system.period):
        raise InputError(f"{system.program.name} is sampled every {system.period:g} s already; leave period out")
    linear: Any = StateSpace(*matrices) if system.period is None else StateSpace(*matrices, dt=system.period)
    if system.period is None and period is not None:
        linear = linear.to_discrete(period)
    linear.state_names, linear.input_names, linear.output_names = (
        [system.names[slot] for slot in slots] for slots in (system.states, input_slots, output_slots)
    )
    return linear
