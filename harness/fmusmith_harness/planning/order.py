"""The order of the components within a step, and the connections that no order can spare a delay."""

import math
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from fractions import Fraction
from typing import TypeVar

from fmusmith.support.errors import MisuseError
from fmusmith_harness.planning.members import Member, Port, label, whole_ratio
from fmusmith_harness.planning.wiring import Link, Wiring

MOST_NOTES = 10
Node = TypeVar("Node", bound=Hashable)


@dataclass
class Order:
    """`fresh` holds the links that take their source as it stands after its step."""

    members: list[Member]
    fresh: set[Link] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)


def _path(start: Node, goal: Node, following: Callable[[Node], Iterable[Node]]) -> list[Node] | None:
    """The shortest, with both ends."""
    came_from: dict[Node, Node] = {start: start}
    for node in (frontier := [start]):
        if node == goal:
            path = [node]
            while path[-1] != start:
                path.append(came_from[path[-1]])
            return path[::-1]
        for after in following(node):
            if after not in came_from:
                came_from[after] = node
                frontier.append(after)
    return None


Edges = Iterable[tuple[Member, Member]]


def sources_first(members: list[Member], edges: Edges, firm: Edges = ()) -> list[Member]:
    """Within a cycle, the order of the list decides, but it breaks a `firm` edge only if it must."""
    before: dict[Member, set[Member]] = {member: set() for member in members}
    after: dict[Member, set[Member]] = {member: set() for member in members}
    firm_edges = set(firm)
    for source, target in (*edges, *firm_edges):
        if source is not target:
            before[target].add(source)
            after[source].add(target)

    def entry_to_cycle() -> Member:
        """Of the first cycle that waits for nothing outside itself."""
        waiting: set[Member] = set()
        for first in (member for member in before if member not in waiting):
            if (cycle := _reached(first, before)) <= (downstream := _reached(first, after)):
                break
            waiting |= downstream
        free = (m for m in before if m in cycle and not any((source, m) in firm_edges for source in before[m]))
        return next(free, first)

    order = []
    while before:
        chosen = next((member for member, sources in before.items() if not sources), None) or entry_to_cycle()
        order.append(chosen)
        for source in before.pop(chosen):
            after[source].remove(chosen)
        for target in after.pop(chosen):
            before[target].remove(chosen)
    return order


def _reached(start: Member, neighbours: dict[Member, set[Member]]) -> set[Member]:
    found, pending = {start}, [start]
    while pending:
        pending += (new := neighbours[pending.pop()] - found)
        found |= new
    return found


def order_step(members: list[Member], wiring: Wiring, method: str) -> Order:
    """Each component steps after those whose outputs can still change for this step."""
    connections = wiring.connections
    moving = {(link.target[0], link.target[1].name) for link in wiring.links}
    has_moving_input = {member for member, _ in moving}

    def follows_input(port: Port) -> bool:
        member, output = port
        if output.depends is None:
            return member in has_moving_input
        return any((member, name) in moving for name in output.depends)

    def edges(links: set[Link]) -> Edges:
        return [(port[0], link.target[0]) for port, link in connections if link in links]

    if method == "jacobi":
        return Order(members, notes=_delays(connections, lambda source, _: follows_input(source), loops_only=True))
    instant = {link for (member, output), link in connections if member.is_instant(output)}
    # A sample must see its inputs as they are at its own time, and never as they will be after the step.
    sampling = {m for m in members if m.instant or any(v.clocks and m.is_instant(v) for v in m.fmu.having("output"))}
    while feeding := {source for source, target in edges(instant) if target in sampling} - sampling:
        sampling |= feeding
    direct = {link for port, link in connections if link not in instant and follows_input(port)}
    # A slower component is ahead of the others after its step, so its outputs wait for their time.
    awaited = {
        link for port, link in connections if link in direct and port[0].every == 1 and link.target[0] not in sampling
    }
    sources = {source for source, _ in edges(instant)}
    ordered = sources_first(sorted(members, key=lambda member: member not in sources), edges(awaited), edges(instant))
    position = {member: index for index, member in enumerate(ordered)}
    behind = {link for (member, _), link in connections if position[member] >= position[link.target[0]]}
    fresh = awaited - behind
    late = (instant & behind) | (direct - fresh)
    return Order(ordered, fresh, _delays(connections, lambda _, link: link in late, loops_only=False))


def _delays(
    connections: list[tuple[Port, Link]], is_late: Callable[[Port, Link], bool], *, loops_only: bool
) -> list[str]:
    late = {link.text: (source, link) for source, link in reversed(connections) if is_late(source, link)}
    inputs_of: dict[Port, list[Port]] = {}
    for source, link in connections:
        inputs_of.setdefault(source, []).append(link.target)
    # By member and input; None stands for every input.
    outputs_of: dict[tuple[Member, str | None], list[Port]] = {}
    for member, output in inputs_of:
        for name in [None] if output.depends is None or output.clocks else output.depends:
            outputs_of.setdefault((member, name), []).append((member, output))

    def following(port: Port) -> list[Port]:
        member, variable = port
        if variable.causality == "output":
            return inputs_of[port]
        return [*outputs_of.get((member, variable.name), ()), *outputs_of.get((member, None), ())]

    notes: list[str] = []
    for text, (source, link) in reversed(late.items()):
        if len(notes) == MOST_NOTES:
            return [*notes, "further connections may be delayed likewise"]
        if loop := _path(link.target, source, following):
            is_assumed = any(variable.causality == "output" and variable.depends is None for _, variable in loop)
            kind = "possible algebraic loop (an FMU declares no dependencies)" if is_assumed else "algebraic loop"
            names = [label(port) for port in (source, *loop[1::2])]
            through = " -> ".join(names if len(names) <= 8 else [*names[:4], "...", *names[-2:]])
            notes.append(f"{kind} {through}: the connection {text} is delayed by one step")
        elif not loops_only and source[0].is_instant(source[1]):
            notes.append(f"the components form a cycle: the connection {text} is delayed by one step")
        elif not loops_only and source[1].depends:
            notes.append(f"the connection {text} is delayed by one step in what it takes directly from an input")
    return notes


def check_sampling(sources: Iterable[Port], step: float) -> None:
    """A sample inside a step would reach the other components late, by a varying amount."""
    times: dict[float, str] = {}
    uneven = None
    for member, output in sources:
        for name in (name for clock in output.clocks or () for name in clock):
            seconds = member.value_of(name) if name in member.fmu.variables else float(name)
            if seconds > 0:
                times[seconds] = label((member, output))
                own_step = step * member.every
                uneven = uneven or (None if whole_ratio(seconds, own_step) else (seconds, own_step))
    if uneven:
        fractions = [Fraction(seconds).limit_denominator(10**9) for seconds in times]
        common = math.gcd(*(f.numerator for f in fractions)) / math.lcm(*(f.denominator for f in fractions))
        fitting = common / math.ceil(common / uneven[1] - 1e-9)
        fitting = fitting if float(f"{fitting:.6g}") == fitting or common > 100 * uneven[1] else common
        raise MisuseError(
            f"the step of {uneven[1]:g} s does not divide the {uneven[0]:g} s at which {times[uneven[0]]} is sampled; "
            f"use step = {fitting:.15g}"
        )
