"""A model's equations as the stepper needs them: with frozen switches, their gaps, and what sliding takes."""

from typing import Any

import casadi as ca
import numpy as np

from fmusmith.language.variables import Variable
from fmusmith.stepping.constants import SwitchTables
from fmusmith.support.errors import InputError
from fmusmith.tracing.behaviour import Behaviour, Method, stacked
from fmusmith.tracing.derivatives import directional
from fmusmith.tracing.freezing import Freezer
from fmusmith.tracing.layout import SlotLayout
from fmusmith.tracing.sparse import FactorTables, batches, closure, dependence, part_of, product
from fmusmith.tracing.switches import EQUALITIES, Kind, Switch, Switches
from fmusmith.tracing.tape import Tape

# While a switch slides, the Jacobian has further entries. They are left out if they make it this much fuller.
MOST_WIDENING, FREE_WIDENING = 4, 10_000


class Switching:
    """A slider is a relation whose switch acts on its own gap, so that it may hold the state on its edge."""

    def __init__(self, behaviour: Behaviour, events: list[Method]) -> None:
        self.behaviour = behaviour
        symbols = behaviour.symbols
        self.x = symbols.column(*behaviour.continuous)
        self.moving = ca.vertcat(self.x, symbols.time)
        pieces = [
            behaviour.rates,
            behaviour.resolve(stacked(holds for holds, _ in behaviour.equations.requirements)),
            behaviour.resolve(stacked(event.condition for event in events)),
            behaviour.resolve(symbols.column(*behaviour.computed)),
        ]
        self.tape = tape = Tape(ca.densify(ca.cse(ca.vertcat(*pieces))))
        ends = np.cumsum([0, *(piece.numel() for piece in pieces)])
        rates, requirements, conditions, outputs = (tape.roots[a:b] for a, b in zip(ends, ends[1:]))
        self.rate_roots = rates
        self.switches = Switches(tape, self.moving, rates, requirements + conditions)
        self._refuse_equalities(events, conditions)
        self.has_moving_events = not tape.needed_by(conditions).isdisjoint(self.switches.read_by)
        self.freezer = freezer = Freezer(self.switches)
        self.relations = freezer.relations

        self.variables = [_hidden("switch modes", len(self.relations))]
        self.modes = modes = symbols.column(self.variables[0])
        self.mode_of = [freezer.place[switch] for switch in self.relations]
        values = freezer.frozen(modes, {})
        self._find_sliders(stacked(values[root] for root in rates), freezer.watched_gaps(modes, values))
        self.variables += [
            _hidden("switch slides", len(self.sliders)),
            _hidden("switch flipped", len(self.sliders[:1])),
        ]
        self.slides, flipped = (symbols.column(variable) for variable in self.variables[1:])
        self.slides_of: dict[Switch, Any] = {}
        for slider, relation in enumerate(self.sliders):
            switch = self.relations[relation]
            self.slides_of[switch] = self.slides_of.get(switch, 0) + self.slides[slider]
        thawed = {s: ca.logic_and(flipped, ca.logic_not(ca.SX(self.slides_of.get(s, 0)))) for s in self._followers}
        self._values = values = freezer.frozen(modes, thawed) if thawed else values
        self.checked_rates = stacked(values[root] for root in rates)
        self.holds = [values[root] for root in requirements]
        self.gaps = freezer.watched_gaps(modes, values)
        self.cells = freezer.cells(values)
        clamped = freezer.frozen(modes, thawed, clamp=True) if freezer.guarded_roots else values
        self.rates = stacked(clamped[root] for root in rates)
        self.edges = self._edges()
        self.averaged: dict[Variable, Any] = {}
        self.conditions = pieces[2]
        if self.sliders:
            self._read_while_sliding(outputs, events, conditions)

    def _refuse_equalities(self, events: list[Method], conditions: list[int]) -> None:
        for event, condition in zip(events, conditions):
            readers = self.tape.needed_by([condition]) & self.switches.read_by.keys()
            if any(self.tape.operations[reader] in EQUALITIES for reader in readers):
                raise InputError(f"{event.place}: a moving signal passes == and != in no time; compare with >= or <=")

    def _find_sliders(self, rates: Any, gaps: Any) -> None:
        count = len(self.relations)
        self.rates_by_state = dependence(rates, self.x)
        gaps_by_mode = dependence(gaps, self.modes)
        # Which switch's mode each switch follows, at any remove.
        follows = closure(product(ca.Sparsity.triplet(count, count, self.mode_of, list(range(count))), gaps_by_mode))
        self.nesting = int(np.bincount(follows.row(), minlength=1).max())
        candidates = [index for index, switch in enumerate(self.relations) if switch.can_jump]
        jumps = product(dependence(rates, self.modes), part_of(follows, None, [self.mode_of[i] for i in candidates]))
        gaps_by_state = dependence(stacked(gaps[index] for index in candidates), self.x)
        first_order, second_order = (
            {row for row, column in zip(*product(gaps_by_state, *between, jumps).get_triplet()) if row == column}
            for between in ((), (self.rates_by_state,))
        )
        chosen = sorted(first_order | second_order)
        self.sliders = [candidates[position] for position in chosen]
        self.is_second_order = [int(position not in first_order) for position in chosen]
        self.jumps = part_of(jumps, None, chosen)
        leaders = sorted({self.mode_of[relation] for relation in self.sliders})
        rows, columns = part_of(follows, None, leaders).get_triplet()
        followers = [self.relations[row] for row, column in zip(rows, columns) if row != leaders[column]]
        in_derivatives = self.switches.in_derivatives
        self._followers = [s for s in followers if s.has_mode and not in_derivatives.isdisjoint(s.readers)]
        watchers = {switch for switch in followers if switch.has_mode and in_derivatives.isdisjoint(switch.readers)}
        self._averaged_relations = [index for index, switch in enumerate(self.relations) if switch in watchers]

    def _edges(self) -> Any:
        if not self.sliders:
            return stacked([])
        gaps = self.freezer.gaps(self.modes, self._values)
        edges = stacked(gaps[relation] for relation in self.sliders)
        if twice := [slider for slider, is_second in enumerate(self.is_second_order) if is_second]:
            edges[twice] = ca.densify(directional(edges[twice], self.moving, ca.vertcat(self.rates, 1)))
        return edges

    def edge_rates(self, rates: Any) -> Any:
        """The edges, and their rates when the states change at these."""
        if not self.sliders:
            return self.edges
        return ca.vertcat(self.edges, directional(self.edges, self.moving, ca.vertcat(rates, 1)))

    def _read_while_sliding(self, outputs: list[int], events: list[Method], conditions: list[int]) -> None:
        """Finds the computed variables that a slider switches, each as the stepper evaluates it on both sides."""
        on_edge, on_side = (self.freezer.while_sliding(self.modes, self.slides_of, averaged=a) for a in (False, True))
        roots = iter(outputs)
        for variable in self.behaviour.computed:
            own, values = [next(roots) for _ in range(variable.size)], on_side if variable.kind == "Real" else on_edge
            if any(values[root] is not self.tape.nodes[root] for root in own):
                self.averaged[variable] = stacked(values[root] for root in own)
        slots = self.behaviour.symbols.column(*self.averaged)
        self.conditions = stacked(
            self.resolve(event.condition) if dependence(event.condition, slots).nnz() else on_edge[root]
            for event, root in zip(events, conditions)
        )

    def definitions(self, variables: list[Variable]) -> Any:
        column = self.behaviour.symbols.column
        return self.behaviour.resolve(stacked(self.averaged[v] if v in self.averaged else column(v) for v in variables))

    def resolve(self, expressions: Any) -> Any:
        """As `Behaviour.resolve`, but while a switch slides, what it switches is read from its slot."""
        if not self.averaged:
            return self.behaviour.resolve(expressions)
        slots = self.behaviour.symbols.column(*self.averaged)
        spared = ca.SX.sym("spared", slots.numel())
        either = ca.substitute(expressions, slots, ca.if_else(ca.sum1(self.slides), spared, slots))
        return ca.substitute(self.behaviour.resolve(either), spared, slots)

    def jacobian_pattern(self) -> Any:
        """Which derivative may depend on which state, also while switches slide."""
        plain = self.rates_by_state
        if not self.sliders:
            return plain
        most = MOST_WIDENING * plain.nnz() + FREE_WIDENING
        edges_by_state = dependence(self.edges, self.x)
        coupled = closure(product(edges_by_state, self.jumps), most)
        if coupled.nnz() > most:
            return plain
        wide = plain + product(self.jumps, coupled, edges_by_state + product(edges_by_state, plain))
        return wide if wide.nnz() <= most else plain

    def tables(self, layout: SlotLayout, factors: FactorTables, groups: dict[Variable, int]) -> SwitchTables:
        count = len(self.sliders)
        coupling = product(dependence(self.edges, self.x), self.jumps) + ca.Sparsity.diag(count)
        batched = batches(ca.vertcat(self.jumps, coupling))
        first_row = len(factors.order)
        cells, own_cells = factors.add(coupling)
        modes, slides, flipped = self.variables
        first_mode = layout.slots[modes].start if self.relations else 0
        return SwitchTables(
            GAPS=len(self.relations),
            RELATIONS=sum(switch.kind < Kind.ANGLE for switch in self.relations),
            FIRST_BOUND=sum(switch.kind < Kind.CELL for switch in self.relations),
            FIRST_STEEP=sum(switch.kind < Kind.STEEP for switch in self.relations),
            NESTING=self.nesting,
            HAS_GUARDED_ROOTS=int(bool(self.freezer.guarded_roots)),
            FIRST_MODE=first_mode,
            MODE_SLOTS=sum(variable.size for variable in self.variables),
            FIRST_SLIDES=first_mode + modes.size,
            FLIPPED_SLOT=first_mode + modes.size + slides.size,
            FLAGS=flipped.size,
            MODE_OF=tuple(self.mode_of),
            MODE_CHANGE=tuple(
                0 if switch.kind != Kind.CELL else -1 if mode == index else 1
                for index, (switch, mode) in enumerate(zip(self.relations, self.mode_of))
            ),
            SLIDERS=count,
            EDGES=2 * count,
            RELATION_OF_SLIDER=tuple(self.sliders),
            IS_SECOND_ORDER=tuple(self.is_second_order),
            HAS_OWN_EDGE=tuple(int(self.switches.has_own_edge(self.relations[i])) for i in self.sliders),
            SLIDER_BATCHES=batched.size2(),
            BATCH_OF_SLIDER=tuple(batch for _, batch in sorted(zip(*batched.get_triplet()))),
            JUMPS=self.jumps.nnz(),
            FIRST_JUMP=tuple(self.jumps.colind()),
            STATE_OF_JUMP=tuple(self.jumps.row()),
            FIRST_SLIDER_ROW=first_row,
            FIRST_COUPLING=tuple(coupling.colind()),
            EDGE_OF_COUPLING=tuple(coupling.row()),
            CELL_OF_COUPLING=tuple(cells),
            CELL_OF_OWN_EDGE=tuple(own_cells),
            AVERAGED_GAPS=len(self._averaged_relations),
            AVERAGED_RELATIONS=tuple(self._averaged_relations),
            AVERAGED_GROUPS=sum({groups[variable] for variable in self.averaged}),
            AVERAGED_SLOTS=layout.block.FIRST_DERIVATIVE - layout.block.FIRST_COMPUTED if self.averaged else 0,
        )


def _hidden(name: str, size: int) -> Variable:
    return Variable(name, "local", "Real", (size,), "", hidden=True, start=np.zeros(size))
