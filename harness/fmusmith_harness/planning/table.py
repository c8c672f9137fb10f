"""Lays out the values of a run in slots, and writes the operations that move them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fmusmith_harness.planning import protocol as p
from fmusmith_harness.planning.members import Member, Port, label
from fmusmith_harness.planning.order import Order, sources_first
from fmusmith_harness.planning.wiring import Link, Series, Wiring

Operations = list[list[int]]


@dataclass(kw_only=True)
class Tables:
    """`propagate` runs during initialisation, `begin` once after it, and `step` for each step. Slot 0 is the time."""

    propagate: NDArray[np.int64]
    begin: NDArray[np.int64]
    step: NDArray[np.int64]
    references: NDArray[np.uint32]
    sources: NDArray[np.int64]
    gains: NDArray[np.float64]
    offsets: NDArray[np.float64]
    series: NDArray[np.float64]
    columns: NDArray[np.int64]
    names: dict[int, str]
    # By name: the slot of each driven input, of the same during initialisation, and of each number and String read.
    inputs: dict[str, int]
    start_inputs: dict[str, int]
    outputs: dict[str, int]
    texts: dict[str, int]


def write_tables(members: list[Member], wiring: Wiring, order: Order, watched: list[Port], *, jacobi: bool) -> Tables:
    return _Writer(members, wiring, order, jacobi).tables(watched)


class _Writer:
    def __init__(self, members: list[Member], wiring: Wiring, order: Order, jacobi: bool) -> None:
        self.members, self.wiring, self.order, self.jacobi = members, wiring, order, jacobi
        self.numbers = {member: number for number, member in enumerate(members)}
        self.size, self.series_size = 1, 0
        self.references: list[int] = []
        self.names: dict[int, str] = {}
        self.series: list[NDArray[np.float64]] = []

    def operations(self, first_code: int, ports: Iterable[Port], slots: dict[Port, int]) -> dict[Member, Operations]:
        """One call for each member and type, on new slots."""
        groups: dict[tuple[Member, str, str], list[Port]] = {}
        for member, variable in dict.fromkeys(ports):
            alone = variable.name if variable.kind == "String" else ""
            groups.setdefault((member, variable.access, alone), []).append((member, variable))
        calls: dict[Member, Operations] = {member: [] for member in self.members}
        for (member, access, alone), group in groups.items():
            code = first_code + p.ACCESS.index(access)
            calls[member].append(
                [code, self.numbers[member], len(self.references), len(group), self.size, member.every]
            )
            for port in group:
                slots[port], self.names[self.size] = self.size, label(port)
                self.references.append(port[1].reference)
                self.size += p.TEXT_SLOTS if alone else 1
        return calls

    def look_up(self, series: Series, member: Member) -> list[int]:
        place = self.series_size
        self.series += [np.array([len(series.times), 0, series.interpolate], float), series.times, series.values]
        self.series_size += p.SERIES_HEADER + 2 * len(series.times)
        self.size += 1
        return [p.LOOK_UP, self.numbers[member], place, 0, self.size - 1, member.every]

    def tables(self, watched: list[Port]) -> Tables:
        links, connections = self.wiring.links, self.wiring.connections
        inputs: dict[Port, int] = {}
        outputs: dict[Port, int] = {}
        after_step: dict[Port, int] = {}
        sets = self.operations(p.SET_REAL, (link.target for link in links), inputs)
        read = [port for port in (*watched, *(source for source, _ in connections)) if port not in inputs]
        is_instant = {
            port: not self.jacobi and port[1].causality == "output" and port[0].is_instant(port[1]) for port in read
        }
        standing = self.operations(p.GET_REAL, (port for port in read if not is_instant[port]), outputs)
        instant = self.operations(p.GET_REAL, (port for port in read if is_instant[port]), outputs)
        fresh = self.operations(
            p.GET_REAL, (port for port, link in connections if link in self.order.fresh), after_step
        )
        # During initialisation only outputs may be read, and only the connected ones are needed.
        at_start: dict[Port, int] = {}
        starting = self.operations(p.GET_REAL, (source for source, _ in connections), at_start)
        start_inputs: dict[Port, int] = {}
        start_sets = self.operations(p.SET_REAL, (link.target for link in links), start_inputs)

        feeds: dict[Member, Operations] = {member: [] for member in self.members}
        origins: list[tuple[int, int, Link]] = []
        for link in links:
            if isinstance(link.source, Series):
                feeds[link.target[0]].append(self.look_up(link.source, link.target[0]))
                origin = start_origin = self.size - 1
            else:
                origin = (after_step if link in self.order.fresh else outputs)[link.source]
                start_origin = at_start[link.source]
            origins += [(inputs[link.target], origin, link), (start_inputs[link.target], start_origin, link)]
        sources, gains, offsets = np.zeros(self.size, np.int64), np.ones(self.size), np.zeros(self.size)
        for slot, origin, link in origins:
            sources[slot], gains[slot], offsets[slot] = origin, link.gain, link.offset

        def in_turn(members: list[Member], *stages: dict[Member, Operations]) -> Operations:
            return [operation for member in members for stage in stages for operation in stage[member]]

        never_goes_back = {m: not m.fmu.capabilities["canGetAndSetFMUstate"] for m in self.members}
        steps = {m: [[p.STEP, self.numbers[m], 0, m.substeps, never_goes_back[m], m.every]] for m in self.members}
        ordered = self.order.members
        flow = sources_first(self.members, ((source[0], link.target[0]) for source, link in connections))
        record = [[p.RECORD, -1, 0, 0, 0, 1]]
        slots = outputs | inputs
        return Tables(
            propagate=_table(in_turn(flow, feeds, start_sets, starting)),
            begin=_table(in_turn(ordered, standing, instant)),
            step=_table(in_turn(ordered, feeds, sets, steps, instant, fresh) + record + in_turn(ordered, standing)),
            references=np.array(self.references, np.uint32),
            sources=sources,
            gains=gains,
            offsets=offsets,
            series=np.concatenate([[], *self.series]),
            columns=np.array([0, *(slots[port] for port in watched if port[1].kind != "String")], np.int64),
            names=self.names,
            inputs={label(port): slot for port, slot in inputs.items()},
            start_inputs={label(port): slot for port, slot in start_inputs.items()},
            outputs={label(port): slot for port, slot in outputs.items() if port[1].kind != "String"},
            texts={label(port): slot for port, slot in outputs.items() if port[1].kind == "String"},
        )


def _table(operations: Operations) -> NDArray[np.int64]:
    return np.array([[*operation, 0, 0] for operation in operations], np.int64).reshape(-1, p.COLUMNS)
