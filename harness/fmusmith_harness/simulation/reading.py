"""The present value of any variable, array or expression."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from fmusmith.support.errors import InputError, MisuseError, SimulationError
from fmusmith_harness.fmi.instance import CallFailed
from fmusmith_harness.master.memory import blame
from fmusmith_harness.master.run import Run
from fmusmith_harness.planning.members import Member, Port, find_ports, label
from fmusmith_harness.planning.plan import Watch
from fmusmith_harness.spec.expressions import Expression

PYTHON_TYPES: dict[str, type] = {"Real": float, "Integer": int, "Boolean": bool, "String": str}
PARAMETER = re.compile(r"\w+(\[[\d,: ]+\])?")
Values = Callable[[], list[Any]]


def reader(run: Run, name: str) -> Callable[[], Any]:
    """It holds until the run is restarted, restored or over."""
    if PARAMETER.fullmatch(name) and name in run.plan.parameters:
        return _parameter_reader(run, name)
    try:
        ports = find_ports(run.plan.members, name)
    except MisuseError:
        return _expression_reader(run, name)
    read, kind = _ports_reader(run, ports), PYTHON_TYPES[ports[0][1].access]
    if label(ports[0]) == name:
        return lambda: kind(read()[0])
    return lambda: np.array(read(), kind)


def _parameter_reader(run: Run, name: str) -> Callable[[], Any]:
    """Of one of the scenario's [parameters], in its own unit."""
    if run.plan.parameters.follows(name, run.plan.changed_parameters):
        raise MisuseError("[[changes]] gives its values straight to the components; read a component's copy")

    def read() -> Any:
        content = run.plan.parameters.varied(run.state.parameters)[0].values.evaluate(name).content
        return np.array(content) if np.ndim(content) else content

    return read


def _expression_reader(run: Run, text: str) -> Callable[[], Any]:
    watch = Watch(run.plan.members)
    expression = Expression(text, watch.find)
    readers = [_ports_reader(run, [port]) for port in watch.columns]
    kind = bool if expression.is_condition else float

    def evaluate() -> Any:
        values = expression(np.array([[run.time, *(read()[0] for read in readers)]], float))[0].astype(kind)
        return values.item() if expression.width == 1 else values

    return evaluate


def _is_given(port: Port) -> bool:
    return port[1].causality in ("input", "parameter")


def _ports_reader(run: Run, ports: list[Port]) -> Values:
    """They belong to one member, and are of one type."""
    member, tables, labels = ports[0][0], run.plan.tables, [label(port) for port in ports]
    is_given = any(map(_is_given, ports))
    slots = tables.inputs if is_given else tables.outputs
    if all(name in slots for name in labels) and not _is_past_end(run, ports):
        indices = np.array([slots[name] for name in labels])
        return lambda: run.memory.values[indices].tolist()
    if not run.has_started:
        raise InputError(f"{labels[0]} cannot be read once the simulation is closed; read it before")
    if _is_past_end(run, ports):
        raise InputError(
            f"{labels[0]} is not recorded, and its FMU has gone past the end that `until` set; add it to record.signals"
        )
    read = _fmu_reader(run, ports)
    if is_given:
        return lambda: _with_pending(run, ports, read())
    if member.every == 1:
        return read

    def read_slow_member() -> list[Any]:
        start, held = run.state.held.get(member.name, (0, {}))
        if not start < run.index < min(start + member.every, run.plan.steps):
            return read()
        return [held.get(variable.name, value) for (_, variable), value in zip(ports, read())]

    return read_slow_member


def _is_past_end(run: Run, ports: list[Port]) -> bool:
    if not run.state.is_overshot:
        return False
    in_rows, driven = {signal.name for signal in run.plan.signals}, run.plan.tables.inputs
    return any(label(port) not in in_rows and (label(port) in driven or not _is_given(port)) for port in ports)


def _fmu_reader(run: Run, ports: list[Port]) -> Values:
    member, variables = ports[0][0], [variable for _, variable in ports]

    def ask() -> list[Any]:
        run.patience.renew()
        values: list[Any] | None = run.ask("read", member.name, [variable.name for variable in variables])
        if values is None:
            raise SimulationError(f"{label(ports[0])} cannot be read: {run.state.failure}")
        return values

    if not (engine := run.site.engine):
        return ask
    read = engine.instance_of(member.name).reader(variables)

    def read_directly() -> list[Any]:
        try:
            return read()
        except CallFailed as error:
            engine.instance_of(member.name)
            run.state.failure = blame(run.plan, run.memory, error.cause, error.time)
            raise SimulationError(run.state.failure) from None

    return read_directly


def _with_pending(run: Run, ports: list[Port], values: list[Any]) -> list[Any]:
    """What was set is given to an FMU only with its next step, since FMI allows no reading in between."""
    member = ports[0][0]
    pending = {name: value for c in run.waiting() if c.member == member.name for name, value in c.values.items()}
    return [pending.get(variable.name, value) for (_, variable), value in zip(ports, values)]


def unseen_variables(member: Member) -> list[str]:
    """What a step of this member moves, and the master does not read by itself."""
    return [
        name
        for name, variable in member.fmu.variables.items()
        if variable.kind != "String"
        and variable.variability not in ("constant", "fixed")
        and not _is_given((member, variable))
        and not (variable.causality == "output" and member.is_instant(variable))
    ]
