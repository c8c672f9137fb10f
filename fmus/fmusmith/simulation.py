"""Simulates a model class straight from Python, with no FMU and no compiler."""

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fmusmith.language.model import Model
from fmusmith.language.structure import configured
from fmusmith.program import Program
from fmusmith.python.instance import Instance
from fmusmith.stepping.system import DEFAULT_TOLERANCE
from fmusmith.support.errors import InputError, MisuseError, suggest
from fmusmith.tracing.assemble import assemble

MOST_STEPS = 10_000_000


@dataclass(frozen=True)
class Trajectory:
    """`trajectory["angle"]` is a state or an output over time; an array has time as its first axis."""

    time: NDArray[np.float64]
    signals: dict[str, NDArray[np.float64]]

    def __getitem__(self, name: str) -> NDArray[np.float64]:
        if name not in self.signals:
            raise InputError(f'there is no state or output "{name}"; {suggest(name, self.signals)}')
        return self.signals[name]


def simulate(
    model: Model | type[Model],
    stop: float,
    step: float | None = None,
    *,
    inputs: Mapping[str, Any] | None = None,
    parameters: Mapping[str, Any] | None = None,
    start: float = 0.0,
    tolerance: float = DEFAULT_TOLERANCE,
) -> Trajectory:
    """Each input is a value or a function of time, held over each `step` (a 500th of the run by default).

    As in the harness, a row holds the sampled outputs that were computed at its time.
    """
    step = (stop - start) / 500 if step is None else step
    if not (step > 0 and 0 < (stop - start) / step <= MOST_STEPS):
        raise InputError(f"simulate needs stop after start, and from 1 to {MOST_STEPS} steps between them")
    program = assemble(configured(model, dict(parameters or {})))
    instance = Instance(program, logging.getLogger("fmusmith").info)
    times = np.append(start + step * np.arange(math.ceil((stop - start) / step - 1e-9)), stop)
    recorded = [v for v in program.visible if v.storage != "given" and v.role != "derivative"]
    slots = np.array([slot for variable in recorded for slot in variable.slots], dtype=int)
    groups = sum({variable.group for variable in recorded})
    instant = np.isin(slots, list(program.causality.instant))
    rows = np.empty((len(times), len(slots)))

    def drive(time: float) -> None:
        for name, source in (inputs or {}).items():
            _set_input(program, instance.values, name, source(time) if callable(source) else source)
            instance.touch()

    drive(start)
    instance.set_up(start, tolerance)
    instance.checked(instance.initialize)
    for row, (time, end) in enumerate(zip(times, times[1:])):
        drive(time)
        rows[row] = instance.read(slots, groups)
        instance.checked(instance.step, time, step if end - time > step * (1 - 1e-9) else end - time)
        rows[row, instant] = instance.read(slots, groups)[instant]
    rows[-1] = instance.read(slots, groups)
    instance.checked(instance.terminate)
    columns = np.split(rows, np.cumsum([variable.size for variable in recorded]), axis=1)
    return Trajectory(times, {v.name: column.reshape(len(times), *v.shape) for v, column in zip(recorded, columns)})


def _set_input(program: Program, values: NDArray[np.float64], name: str, value: Any) -> None:
    known = {variable.name: variable for variable in program.visible if variable.role == "input"}
    if name not in known:
        raise InputError(f'{program.name} has no input "{name}"; {suggest(name, known)}')
    try:
        values[known[name].slots] = known[name].encode(value)
    except MisuseError as error:
        raise InputError(f"{program.name}: {error}") from None
