"""Turns connections, constants and tables of inputs into links between single variables."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fmusmith.support.errors import MisuseError
from fmusmith.support.tables import Table
from fmusmith.support.tables.headings import Heading
from fmusmith.support.units import BaseUnit, base_unit, first_known
from fmusmith_harness.places import at
from fmusmith_harness.planning.clock import Clock
from fmusmith_harness.planning.given_inputs import given_table
from fmusmith_harness.planning.members import Member, Port, checked_values, find_ports, label
from fmusmith_harness.spec.file_keys import notes_from_keys
from fmusmith_harness.spec.schema import Connection, Feed, ScenarioSpec

ACCEPTS = {"Real": ("Real", "Integer", "Boolean"), "Integer": ("Integer", "Boolean")}


@dataclass(eq=False)
class Series:
    """One column of a table. If it `follows_steps`, it has a value for each step of this run."""

    times: NDArray[np.float64]
    values: NDArray[np.float64]
    interpolate: bool
    follows_steps: bool = False


@dataclass(eq=False)
class Link:
    """target = gain * source + offset, with the conversion of units included."""

    target: Port
    source: Port | Series
    text: str
    gain: float = 1.0
    offset: float = 0.0


@dataclass
class Wiring:
    links: list[Link] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def connections(self) -> list[tuple[Port, Link]]:
        return [(link.source, link) for link in self.links if isinstance(link.source, tuple)]


def wire(scenario: ScenarioSpec, members: dict[str, Member], read: Callable[[Path], Table]) -> Wiring:
    """Constants go straight into the members' values."""
    wiring = Wiring()
    driven: dict[tuple[Member, str, int], str] = {}

    given = {member: set(member.values) for member in members.values()}

    def inputs(name: str) -> list[Port]:
        ports = find_ports(members, name)
        for member, variable in ports:
            if variable.causality != "input":
                remedy = 'write "input" = "output"' if variable.causality == "output" else "set it under parameters"
                raise MisuseError(f"{name} is not an input but the model's {variable.causality} variable; {remedy}")
            if variable.name in given[member]:
                raise MisuseError(f"{label((member, variable))} is also set as a parameter; keep one of the two")
            if (earlier := driven.setdefault((member, variable.access, variable.reference), name)) is not name:
                raise MisuseError(f'{label((member, variable))} is driven by "{earlier}" already; keep one of the two')
        return ports

    for name, source in scenario.connections.items():
        connection = Connection.model_validate({"from": source}) if isinstance(source, str) else source
        text = f'"{name}" = "{connection.source}"' if isinstance(connection, Connection) else f'"{name}" = {source}'
        with at(f"{scenario.source}: connection {text}"):
            targets = inputs(name)
            if isinstance(connection, Connection):
                wiring.links += _connect(targets, find_ports(members, connection.source), connection, text)
            else:
                targets[0][0].values |= checked_values([v for _, v in targets], name, source, scenario.folder)
    for name, feed in scenario.inputs.items():
        with at(f'{scenario.source}: input "{name}"'):
            _feed(wiring, inputs(name), feed, read, name, scenario)
    for member in members.values():
        free = [v for v in member.fmu.having("input") if (member, v.access, v.reference) not in driven]
        if names := summary([f"{member.name}.{v.name}" for v in free if v.name not in member.values]):
            wiring.notes.append(f"unconnected, and held at the start value: {names}")
    drivers: dict[str, set[str]] = {name: set() for name in members}
    for (source_member, _), link in wiring.connections:
        drivers[link.target[0].name].add(source_member.name)
    wiring.notes += notes_from_keys(scenario, {name: member.fmu for name, member in members.items()}, drivers)
    return wiring


def summary(names: list[str]) -> str:
    return ", ".join(names) if len(names) <= 8 else f"{', '.join(names[:6])} and {len(names) - 6} more"


def _connect(targets: list[Port], sources: list[Port], connection: Connection, text: str) -> list[Link]:
    if len(sources) != len(targets):
        remedy = "give both models the same size, or take a slice, as in x[1:2]"
        raise MisuseError(f"{len(sources)} elements cannot drive {len(targets)}; {remedy}")
    links = []
    for target, source in zip(targets, sources):
        given, taken = source[1], target[1]
        if given.causality != "output":
            raise MisuseError(f"{label(source)} is not an output; connect one, or give the input a constant")
        if given.access not in ACCEPTS.get(taken.access, (taken.access,)):
            raise MisuseError(f"cannot convert {given.kind} to {taken.kind}; put a component between them that does")
        if taken.items and given.items and taken.items != given.items:
            raise MisuseError("the two enumerations have different members; use one enumeration in both models")
        if taken.kind != "Real" and (connection.gain, connection.offset) != (1, 0):
            raise MisuseError(
                f"only a Real takes a gain or an offset, and {label(target)} is {taken.kind}; remove them"
            )
        factor, shift = 1.0, 0.0
        if connection.convert:
            factor, shift = conversion(given.unit, source[0].fmu.units.get(given.unit), target, given.relative)
            _check_once((factor, shift), connection, "convert = false")
        links.append(Link(target, source, text, connection.gain * factor, connection.gain * shift + connection.offset))
    return links


def conversion(unit: str, definition: BaseUnit | None, target: Port, relative: bool = False) -> tuple[float, float]:
    """The factor and offset into the target's unit. A signal without a unit connects to anything."""
    member, variable = target
    wanted = member.fmu.units.get(variable.unit)
    agree = definition and wanted and definition.exponents == wanted.exponents
    if not unit or not variable.unit or (unit == variable.unit and not agree):
        return 1.0, 0.0
    remedy = 'to pass the bare number, write { from = "...", convert = false }, or unit = "" for a file'
    try:
        definition, wanted = definition or base_unit(unit), wanted or base_unit(variable.unit)
    except MisuseError:
        raise MisuseError(f"cannot convert {unit} to {variable.unit}, since one is not defined; {remedy}") from None
    if not (line := definition.into(wanted)):
        raise MisuseError(f"cannot convert {unit} to {variable.unit}; {remedy}")
    return (line[0], 0.0) if relative or variable.relative else line


def _column_conversion(heading: Heading, feed: Feed, target: Port) -> tuple[float, float]:
    member, variable = target
    if feed.unit is not None:
        return conversion(feed.unit, None, target)
    # With a name such as speed_rpm, a gain or an offset is likely to be the conversion itself.
    is_converted = not heading.unit and (abs(feed.gain) != 1 or feed.offset != 0)
    if is_converted or not variable.unit or heading.unit == variable.unit:
        return 1.0, 0.0
    if (wanted := member.fmu.units.get(variable.unit)) is None and first_known([variable.unit]):
        wanted = base_unit(variable.unit)
    unit = heading.spelt(wanted) if wanted else heading.unit
    if unit and not first_known([unit]):
        raise MisuseError(f'{heading.place}: the unit "{unit}" is unknown; correct it, or give the input a `unit`')
    factor, shift = conversion(unit, None, target)
    _check_once((factor, shift), feed, 'unit = ""')
    return factor, shift


def _check_once(line: tuple[float, float], given: Feed | Connection, bare: str) -> None:
    for own, stated, neutral in zip(line, (abs(given.gain), given.offset), (1.0, 0.0)):
        if not math.isclose(own, neutral, rel_tol=0.02) and math.isclose(own, stated, rel_tol=0.005):
            raise MisuseError(
                f"the units are converted already, and {stated:g} would do it twice; remove it, or add {bare}"
            )


def _feed(
    wiring: Wiring, targets: list[Port], feed: Feed, read: Callable[[Path], Table], name: str, scenario: ScenarioSpec
) -> None:
    origin = feed.file or "the data given in Python"
    if feed.file:
        table, follows_steps = read(scenario.path(feed.file)), False
    else:
        clock, units = Clock.of(scenario.start, scenario.stop, scenario.step), [v.unit for _, v in targets]
        table, follows_steps = given_table(feed.data, f'{scenario.source}: input "{name}"', units, clock, feed.time)
    times = table.times(feed.time)
    if feed.column and len(feed.column) != len(targets):
        raise MisuseError(f"it has {len(targets)} elements but {len(feed.column)} columns; name one for each")
    slack = 1e-6 * scenario.step
    if times[0] > scenario.stop + slack or times[-1] < scenario.start - slack:
        raise MisuseError(
            f"{origin} runs from {times[0]:.10g} to {times[-1]:.10g} s, wholly outside the run from "
            f"{scenario.start:g} to {scenario.stop:g} s; count its times from the start, write them as dates, "
            "or set start and stop to them"
        )
    others = table.data_positions(len(targets), table.time_position(feed.time))
    is_bare = not feed.column and len(others) == len(targets)
    for index, target in enumerate(targets):
        variable = target[1]
        named = [column for column in (label(target), variable.name) if column in table]
        column = (
            feed.column[index] if feed.column else named[0] if named else others[index] if is_bare else variable.name
        )
        heading = table.heading(column)
        factor, shift = _column_conversion(heading, feed, target)
        values = feed.gain * (factor * table.in_unit(column, "") + shift) + feed.offset
        if variable.kind == "String" or (variable.kind != "Real" and feed.interpolate):
            raise MisuseError(
                f"a {variable.kind} cannot be {'read from a table' if variable.kind == 'String' else 'interpolated'}"
            )
        # If any value breaks a rule of the variable, one of these does.
        suspects = [values.min(), values.max(), values[(values % 1).argmax()]]
        for suspect in np.unique(values) if variable.items else suspects:
            checked_values([variable], name, suspect, scenario.folder)
        wiring.links.append(
            Link(target, Series(times, values, feed.interpolate, follows_steps), f'"{name}" from {origin}')
        )
    if times[0] > scenario.start + scenario.step or times[-1] < scenario.stop - scenario.step:
        wiring.notes.append(
            f"{origin} runs from {times[0]:g} to {times[-1]:g} s; {name} holds its end values outside that"
        )
