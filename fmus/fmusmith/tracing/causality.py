"""Which outputs depend on what: directly, at initialisation, and on which clocks."""

import graphlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fmusmith.language.triggers import EachStep, Every, When
from fmusmith.language.variables import Variable
from fmusmith.program import Causality, Initial
from fmusmith.support.errors import InputError
from fmusmith.tracing.behaviour import Method, stacked
from fmusmith.tracing.layout import SlotLayout

ANYTHING = -1


@dataclass(frozen=True)
class Findings:
    causality: Causality
    initial: dict[Variable, Initial]
    # Those that change between events.
    varying: set[Variable]


def assignments(
    layout: SlotLayout, method: Method, resolve: Callable[[Any], Any] | None = None
) -> tuple[list[int], Any]:
    """The slots that a traced method assigns, and their new values."""
    assert method.effects
    assigned = method.effects.assigned
    pairs = [(layout.slots[v][i], new) for v, elements in assigned.items() for i, new in elements.items()]
    return [slot for slot, _ in pairs], (resolve or layout.behaviour.resolve)(stacked(new for _, new in pairs))


def _flows(layout: SlotLayout, method: Method) -> dict[int, list[int]]:
    """The slots that each slot written by the method is made from."""
    if method.effects is None:
        return {slot: [ANYTHING] for slot in layout.slots_in(method.writes)}
    targets, values = assignments(layout, method)
    return dict(zip(targets, layout.sources(values)))


def order_initializers(layout: SlotLayout, computed: dict[int, list[int]]) -> list[Method]:
    """A part whose start depends on another's comes after it."""
    methods = layout.behaviour.initializers
    flows = {method: _flows(layout, method) for method in methods}
    earlier: dict[Method, list[Method]] = {}
    for method in methods:
        reads = {slot for sources in flows[method].values() for slot in sources}
        reads |= {s for slot in layout.slots_in(method.reads) for s in computed.get(slot, [])}
        others = [other for other in methods if other is not method]
        # Where both assign a state, the model around the part has the last word.
        inner = [o for o in others if o.part in method.part.walk() and flows[o].keys() & flows[method].keys()]
        earlier[method] = inner + [other for other in others if reads & flows[other].keys()]
    try:
        return list(graphlib.TopologicalSorter(earlier).static_order())
    except graphlib.CycleError as error:
        first, second = error.args[1][:2]
        raise InputError(
            f"{first.place}: this initialize() and the one at {second.place} each need the other's result; "
            "compute one of them from parameters and inputs alone"
        ) from None


def causality(
    layout: SlotLayout, computed: dict[int, list[int]], initializers: list[Method], *, events_in_steps: bool
) -> Findings:
    """`computed` holds the sources of each computed slot."""
    origins: dict[int, set[int]] = {}

    def traced_back(sources: list[int]) -> set[int]:
        return set().union(*(origins.get(slot, {slot}) for slot in sources))

    for method in initializers:
        origins |= {slot: traced_back(sources) for slot, sources in _flows(layout, method).items()}
    used_starts = set().union(*origins.values())

    def initial_of(variable: Variable) -> Initial:
        storage, slots = layout.storage[variable], layout.slots[variable]
        if storage == "computed" or (storage in ("held", "private") and variable.role != "state"):
            return "calculated"
        if variable.role != "state" or storage == "private" or origins.keys().isdisjoint(slots):
            return "exact"
        keeps_start = any(slot in used_starts or slot not in origins for slot in slots)
        unsure = any(variable in method.reads for method in initializers)
        return "approx" if keeps_start or unsure else "calculated"

    starts = {variable: initial_of(variable) for variable in layout.storage}

    def is_known(slot: int) -> bool:
        owner = layout.owners[slot] if slot != layout.time_slot else None
        return owner is not None and starts[owner] == "exact" and not owner.hidden

    def is_listed(owner: Variable) -> bool:
        return layout.role(owner) == "input" or (layout.storage[owner] == "continuous" and not owner.hidden)

    direct, initial, varying = {}, {}, set(layout.derivatives)
    for variable in (v for v in layout.variables if not v.hidden and layout.storage[v] != "given"):
        for slot in layout.slots[variable]:
            sources = computed.get(slot, [slot])
            owners = {s: layout.owners[s] for s in computed.get(slot, []) if s != layout.time_slot}
            direct[slot] = [source for source, owner in owners.items() if is_listed(owner)]
            if ANYTHING not in (roots := traced_back(sources)):
                initial[slot] = sorted(filter(is_known, roots))
            if layout.moves(sources) or any(layout.role(o) == "input" and o.kind == "Real" for o in owners.values()):
                varying.add(variable)
    return Findings(Causality(direct, initial, _instant(layout, computed, events_in_steps)), starts, varying)


def _instant(layout: SlotLayout, computed: dict[int, list[int]], events_in_steps: bool) -> dict[int, tuple[int, ...]]:
    methods = layout.behaviour.methods
    clocks = [method for method in methods if isinstance(method.trigger, Every)]
    # With nothing to move a condition inside a step, an event can only answer an input or a sample.
    prompt = not events_in_steps and not any(isinstance(method.trigger, EachStep) for method in methods)
    at_start = {v for m in methods if prompt and isinstance(m.trigger, When) for v in m.writes}
    at_end = {v for m in methods if not isinstance(m.trigger, Every) for v in m.writes} - at_start
    ticking: dict[Variable, list[int]] = {}
    for index, clock in enumerate(clocks):
        for variable in clock.writes:
            ticking.setdefault(variable, []).append(index)

    instant = {}
    for variable in (v for v in layout.variables if v.output):
        for slot in layout.slots[variable]:
            if layout.moves(sources := computed.get(slot, [slot])):
                continue
            owners = {layout.owners[source] for source in sources}
            ticks = tuple(sorted({index for owner in owners for index in ticking.get(owner, [])}))
            given = [owner for owner in owners if layout.storage[owner] == "given"]
            follows = any(owner.role == "input" or owner.tunable for owner in given) or not owners.isdisjoint(at_start)
            if ticks or (follows and owners.isdisjoint(at_end)):
                instant[slot] = ticks
    return instant
