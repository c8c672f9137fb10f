"""Everything a run needs, checked before it starts. A plan holds no class and can be sent to another machine."""

import dataclasses
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from fmusmith.support.errors import MisuseError, suggest
from fmusmith.support.tables import read_table
from fmusmith_harness.fmi.description import FmuFile, Scalar
from fmusmith_harness.names import whole_name
from fmusmith_harness.places import at
from fmusmith_harness.planning.checks import Criterion
from fmusmith_harness.planning.clock import Clock
from fmusmith_harness.planning.members import (
    Member,
    MemberBuilder,
    Port,
    checked_values,
    find_ports,
    label,
    whole_ratio,
)
from fmusmith_harness.planning.order import check_sampling, order_step
from fmusmith_harness.planning.parameters import SharedParameters
from fmusmith_harness.planning.table import Tables, write_tables
from fmusmith_harness.planning.wiring import Wiring, wire
from fmusmith_harness.spec.expressions import Columns, Expression, plotted
from fmusmith_harness.spec.parameters import stem
from fmusmith_harness.spec.schema import ScenarioSpec

MOST_STEPS = 1_000_000_000


@dataclass(frozen=True)
class Signal:
    name: str
    unit: str = ""
    kind: str = "Real"


@dataclass(frozen=True)
class Assignment:
    """Values for one member, by variable name, to set before the step with this index."""

    index: int
    member: str
    values: dict[str, Any]


@dataclass(kw_only=True)
class Plan:
    """A row has one column for each of `signals`; those at `recorded` are kept, of one row in `record_every`."""

    source: str
    folder: Path
    start: float
    stop: float
    step: float
    steps: int
    clock: Clock
    method: str
    tolerance: float | None
    timeout: float | None
    members: dict[str, Member]
    order: list[str]
    wiring: Wiring
    # The connected outputs of each member that have a sample period.
    sampled: dict[str, list[Scalar]]
    tables: Tables
    signals: list[Signal]
    recorded: list[int]
    record_every: int
    drawn: list[Expression]
    criteria: list[Criterion]
    until: Expression | None
    changes: list[Assignment]
    notes: list[str]
    parameters: SharedParameters
    # Those that `changes` set.
    changed_parameters: set[str]

    def is_cut_short(self, index: int) -> bool:
        """Whether the stop has shortened a step that began before this index."""
        return any(-(-index // m.every) * m.every > self.clock.steps for m in self.members.values())

    @property
    def last_common_index(self) -> int:
        """The last at which every member has ended a whole step, as it would in a run with a later stop."""
        period = math.lcm(*(member.every for member in self.members.values()))
        return int(self.clock.steps) // period * period

    def override(self, name: str, value: float | None) -> dict[str, float | None]:
        """For each element of a connected input."""
        ports = find_ports(self.members, name)
        if any(label(port) not in self.tables.inputs for port in ports) or ports[0][1].kind == "String":
            raise MisuseError(f"{name} is no number that a connection or a table drives; set a free input instead")
        if value is None:
            return dict.fromkeys(map(label, ports))
        values = checked_values([variable for _, variable in ports], name, value, self.folder)
        return {label(port): float(values[port[1].name]) for port in ports}

    def assignment(self, name: str, value: Any, index: int) -> Assignment:
        """For a tunable parameter or a free input, at the first step of its component from `index` on."""
        ports = find_ports(self.members, name)
        member, variables = ports[0][0], [variable for _, variable in ports]
        if any(label(port) in self.tables.inputs for port in ports):
            raise MisuseError(f"{name} is driven by a connection or by [inputs]; change what drives it")
        if any(v.causality not in ("input", "parameter") for v in variables):
            raise MisuseError(f"{name} is computed by the model during a run; set an input or a tunable parameter")
        if any(v.causality == "parameter" and v.variability != "tunable" for v in variables):
            raise MisuseError(f"{name} cannot change during a run; declare it with tunable=True")
        values = checked_values(variables, name, value, self.folder)
        if member.name in self.sampled:
            self._check_sampling(dataclasses.replace(member, values=member.values | values))
        return Assignment(-(-index // member.every) * member.every, member.name, values)

    def with_values(self, settings: Mapping[str, Any]) -> "Plan":
        """The same plan from other start values, at a small part of the cost of a new one."""
        members = dict(self.members)
        with at(self.source):
            parameters, values_of_members = self.parameters.varied(settings)
        moved, criteria = parameters.checks_following(settings), []
        for criterion in self.criteria:
            if (name := criterion.check.name) in moved:
                with at(f'{self.source}: check "{name}"'):
                    criterion = criterion.with_check(parameters.numeric(parameters.checks[name], criterion.expression))
            criteria.append(criterion)
        for name, value in values_of_members.items():
            with at(f'{self.source}: "{name}"'):
                ports = find_ports(members, name)
                if any(label(port) in self.tables.inputs for port in ports):
                    raise MisuseError("it is driven by a connection; vary what drives it")
                member = ports[0][0]
                values = member.values | checked_values([variable for _, variable in ports], name, value, self.folder)
                members[member.name] = dataclasses.replace(member, values=values)
                self._check_sampling(members[member.name])
        return dataclasses.replace(self, members=members, criteria=criteria, parameters=parameters)

    def _check_sampling(self, member: Member) -> None:
        check_sampling(((member, output) for output in self.sampled.get(member.name, ())), self.step)


class Watch:
    """Gives each variable that is asked for a column."""

    def __init__(self, members: dict[str, Member]) -> None:
        self.members = members
        self.columns: dict[Port, int] = {}

    def add(self, ports: list[Port]) -> list[int]:
        return [self.columns.setdefault(port, len(self.columns) + 1) for port in ports]

    def find(self, name: str) -> Columns:
        ports = find_ports(self.members, name)
        first = ports[0][1]
        if first.kind == "String":
            raise MisuseError(f"{name} is text, and an expression takes numbers")
        return Columns(self.add(ports), list(map(label, ports)), first.unit, first.kind == "Boolean", first.relative)

    def matching(self, pattern: str) -> list[Port]:
        if "*" not in pattern:
            return find_ports(self.members, pattern)
        # Lazy, atomic groups keep a pattern with many stars from backtracking for ever.
        first, *middle, last = map(re.escape, pattern.split("*"))
        wanted = re.compile(first + "".join(f"(?>.*?{piece})" for piece in middle) + f".*{last}")
        outputs = [(member, output) for member in self.members.values() for output in member.fmu.having("output")]
        ports = [port for port in outputs if wanted.fullmatch(label(port)) or wanted.fullmatch(whole_name(label(port)))]
        if not ports and pattern != "*":
            raise MisuseError(f'no output matches "{pattern}"; {suggest(pattern, map(label, outputs))}')
        return ports


def make_plan(
    scenario: ScenarioSpec,
    builder: MemberBuilder | None = None,
    *,
    fmus: Mapping[str, FmuFile] | None = None,
    goes_on: bool = False,
) -> Plan:
    """`fmus` replace those of their components. A run that `goes_on` in another may have checks after its stop."""
    source = scenario.source
    with at(source):
        steps, record_every = _counts(scenario)
    members = (builder or MemberBuilder()).members(scenario)
    for name, fmu in (fmus or {}).items():
        members[name].fmu = fmu
    parameters = SharedParameters(scenario, {name: member.fmu for name, member in members.items()})
    read = cache(read_table)
    wiring = wire(scenario, members, read)
    order = order_step(list(members.values()), wiring, scenario.method)
    sampled: dict[str, list[Scalar]] = {}
    for member, output in dict.fromkeys(port for port, _ in wiring.connections if port[1].clocks):
        sampled.setdefault(member.name, []).append(output)
    with at(source):
        check_sampling((port for port, _ in wiring.connections), scenario.step)
        _check_fixed_steps(scenario, members)
    watch = Watch(members)
    with at(f"{source}: record"):
        patterns = ["*"] if scenario.record.signals is None else scenario.record.signals
        chosen = [port for pattern in patterns for port in watch.matching(pattern)]
        watch.add([port for port in chosen if port[1].kind != "String"])
    drawn = []
    for plot in scenario.plots:
        with at(f'{source}: plot "{plot.title or plot.signals[0]}"'):
            drawn += [signal for _, signal in plotted(plot, watch.find)]
    recorded = list(range(len(watch.columns) + 1))
    criteria: dict[str, Criterion] = {}
    for check in scenario.checks:
        with at(f'{source}: check "{check.name}"'):
            if check.name in criteria:
                raise MisuseError("another check has this name; rename one")
            expression = Expression(check.expression, watch.find)
            numeric = parameters.numeric(check, expression)
            span = _reaching(numeric.after, scenario) if goes_on else scenario
            criteria[check.name] = Criterion(numeric, expression, span, read)
    with at(f"{source}: until"):
        until = Expression(scenario.until, watch.find) if scenario.until else None
        if until and not until.is_condition:
            raise MisuseError('it must be a condition, such as "plant.x > 1"')
    watched = [*watch.columns, *(port for port in chosen if port[1].kind == "String")]
    faults = [
        f"{m.model}: {fault}" for m in {m.fmu: m for m in members.values()}.values() for fault in _few(m.fmu.faults)
    ]
    plan = Plan(
        source=source,
        folder=scenario.folder,
        start=scenario.start,
        stop=scenario.stop,
        step=scenario.step,
        steps=steps,
        clock=Clock.of(scenario.start, scenario.stop, scenario.step),
        method=scenario.method,
        tolerance=scenario.tolerance,
        timeout=scenario.timeout,
        members=members,
        order=[member.name for member in order.members],
        wiring=wiring,
        sampled=sampled,
        tables=write_tables(list(members.values()), wiring, order, watched, jacobi=scenario.method == "jacobi"),
        signals=[Signal("time", "s"), *(Signal(label(port), port[1].unit, port[1].kind) for port in watch.columns)],
        recorded=recorded,
        record_every=record_every,
        drawn=drawn,
        criteria=list(criteria.values()),
        until=until,
        changes=[],
        notes=[*order.notes, *wiring.notes, *faults],
        parameters=parameters,
        changed_parameters={stem(name) for change in scenario.changes for name in change.set if name in parameters},
    )
    for name in (name for name, criterion in criteria.items() if criterion.after > scenario.stop):
        plan.notes.append(f'the check "{name}" begins after the stop, and is left to the run that resumes this one')
    for change in sorted(scenario.changes, key=lambda change: change.time):
        with at(f"{source}: the change at {change.time:g} s"):
            index = plan.clock.index_at(change.time)
            if index >= steps and not goes_on:
                plan.notes.append(
                    f"the change at {change.time:g} s comes too late for a run that stops at {plan.stop:g} s"
                )
            parameters, values = parameters.varied_in_run(change.set)
            plan.changes += [plan.assignment(name, value, index) for name, value in values.items()]
    plan.notes += parameters.mismatches() + plan.parameters.strays({name: m.values for name, m in members.items()})
    return plan


def _reaching(time: float | None, scenario: ScenarioSpec) -> ScenarioSpec:
    """With a stop that is not before this time."""
    is_later = time is not None and time > scenario.stop + 1e-6 * scenario.step
    return scenario.model_copy(update={"stop": time}) if is_later else scenario


def _few(faults: list[str]) -> list[str]:
    return faults if len(faults) <= 5 else [*faults[:4], f"{len(faults) - 4} more faults; see `fmusmith check`"]


def _counts(scenario: ScenarioSpec) -> tuple[int, int]:
    span = scenario.stop - scenario.start
    finest = min(component.step or scenario.step for component in scenario.components.values())
    if span <= 0:
        raise MisuseError(f"stop = {scenario.stop:g} must come after the start, {scenario.start:g}")
    if span / min(finest, scenario.step) > MOST_STEPS:
        raise MisuseError(
            f"this is {span / min(finest, scenario.step):.3g} steps, and the limit is {MOST_STEPS:.0e}; raise step"
        )
    record_every = whole_ratio(scenario.record.interval or scenario.step, scenario.step)
    if not record_every:
        raise MisuseError(f"record.interval must be a whole multiple of step = {scenario.step:g}")
    return whole_ratio(span, scenario.step) or math.ceil(span / scenario.step), record_every


def _check_fixed_steps(scenario: ScenarioSpec, members: dict[str, Member]) -> None:
    for member in members.values():
        own = scenario.step * member.every
        is_fixed = not member.fmu.capabilities["canHandleVariableCommunicationStepSize"]
        if is_fixed and not whole_ratio(scenario.stop - scenario.start, own):
            raise MisuseError(
                f"{member.name} takes a fixed step only; make the run a whole number of its {own:g} s steps"
            )
