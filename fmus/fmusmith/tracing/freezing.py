"""Rewrites a model's expressions so that each switch reads its mode, which only the stepper changes."""

import math
from typing import Any

import casadi as ca

from fmusmith.tracing import tables
from fmusmith.tracing.behaviour import stacked
from fmusmith.tracing.switches import COMPARISONS, EQUALITIES, EXTREMES, SAWTEETH, Kind, Switch, Switches

# Where exp(argument) starts to show beside 1.
FOOT_OF_EXPONENTIAL = -4.0
# The lowest and highest argument of each function that a model may guard with a switch.
DOMAINS = {
    ca.OP_SQRT: (0.0, math.inf),
    ca.OP_POW: (0.0, math.inf),
    ca.OP_CONSTPOW: (0.0, math.inf),
    ca.OP_ASIN: (-1.0, 1.0),
    ca.OP_ACOS: (-1.0, 1.0),
    ca.OP_ACOSH: (1.0, math.inf),
}


class Freezer:
    """A cell has two relations, its bounds, and its mode is the first's. Every other switch has one."""

    def __init__(self, switches: Switches) -> None:
        self.switches, self.tape = switches, switches.tape
        self.relations = [switch for switch in switches.all for _ in range(2 if switch.kind == Kind.CELL else 1)]
        self.place = {switch: index for index, switch in reversed(list(enumerate(self.relations)))}
        self.guarded_roots = self._guarded_roots()

    def _guarded_roots(self) -> set[int]:
        """The roots behind a switch, as in sqrt(maximum(x, 0)). Frozen, they would be NaN just past its edge."""
        switches, tape = self.switches, self.tape
        switched: set[int] = set()
        for number in sorted(switches.in_derivatives):
            is_switch = number in switches.read_by and switches.read_by[number].has_mode
            if is_switch or not switched.isdisjoint(tape.operands[number]):
                switched.add(number)
        chosen = (tape.operands[n] for n in switched if tape.operations[n] == ca.OP_IF_ELSE_ZERO)
        guarded = switched | tape.needed_by(value for condition, value in chosen if condition in switched)
        return {n for n in guarded if tape.operations[n] in DOMAINS and switches.moves[tape.operands[n][0]]}

    def frozen(self, modes: Any, thawed: dict[Switch, Any], *, clamp: bool = False) -> list[Any]:
        """Every operation's value. Under its condition in `thawed`, a switch is computed as written."""
        readers = {r: s for s in self.switches.all for r in s.readers if s.has_mode}

        def replace(number: int, values: list[Any]) -> Any:
            if number not in readers:
                return self._clamped(number, values)
            switch = readers[number]
            value = self._read(number, switch, modes[self.place[switch]], values)
            return ca.if_else(thawed[switch], self.tape.applied(number, values), value) if switch in thawed else value

        return self.tape.rewritten(readers.keys() | (self.guarded_roots if clamp else set()), replace)

    def while_sliding(self, modes: Any, slides: dict[Switch, Any], *, averaged: bool) -> list[Any]:
        """Every operation's value as written, except for the switches that slide.

        These are exactly on their edges or, in what the stepper averages, on the side that it gives them.
        """
        readers = {r: s for s in slides for r in s.readers if averaged or s.kind == Kind.SIGN}

        def replace(number: int, values: list[Any]) -> Any:
            switch = readers[number]
            has_side = averaged and self.tape.operations[number] not in (*EQUALITIES, ca.OP_FABS)
            value = self._read(number, switch, modes[self.place[switch]] if has_side else ca.SX(0), values)
            return ca.if_else(slides[switch], value, self.tape.applied(number, values))

        return self.tape.rewritten(readers, replace)

    def _read(self, reader: int, switch: Switch, mode: Any, values: list[Any]) -> Any:
        operation, operands = self.tape.operations[reader], [values[o] for o in self.tape.operands[reader]]
        if switch.kind == Kind.CELL:
            if operation not in SAWTEETH:
                return mode < 0 if operation == ca.OP_LT else mode
            rest, turns = _sawtooth(operation, *operands)
            # fmod rounds towards zero, and a cell downwards.
            return rest + operands[1] * (turns - (mode + (mode < 0) if operation == ca.OP_FMOD else mode))
        sign = mode if switch.readers[reader] > 0 else -mode
        if operation in COMPARISONS:
            return ca.SX.binary(operation, sign, ca.SX(0))
        if operation in EXTREMES:
            # These pass on whichever operand is not NaN.
            chosen = ca.if_else((sign < 0) if operation == ca.OP_FMIN else (sign > 0), *operands)
            return ca.if_else(ca.fabs(sign) <= 1, chosen, self.tape.applied(reader, values))
        if operation == ca.OP_ATAN2:
            angle = ca.atan2(*operands)
            return angle + ca.if_else(ca.logic_and(operands[1] < 0, sign * operands[0] < 0), 2 * math.pi * sign, 0)
        if operation == ca.OP_COPYSIGN:
            return ca.fabs(operands[0]) * ca.if_else(sign < 0, -1, 1)
        return sign * operands[0] if operation == ca.OP_FABS else sign

    def _clamped(self, number: int, values: list[Any]) -> Any:
        operation, (argument, *exponent) = self.tape.operations[number], [values[o] for o in self.tape.operands[number]]
        lowest, highest = DOMAINS[operation]
        is_low = argument < lowest
        if exponent:
            is_low = ca.logic_and(is_low, ca.floor(exponent[0]) != exponent[0])
        inside = ca.if_else(is_low, lowest, argument)
        if highest < math.inf:
            inside = ca.if_else(argument > highest, highest, inside)
        return ca.SX.binary(operation, inside, *exponent) if exponent else ca.SX.unary(operation, inside)

    def gaps(self, modes: Any, values: list[Any]) -> list[Any]:
        """The gap of each relation, whether or not its branch is taken."""
        return [gap for s in self.switches.all for gap in self._gaps(s, modes[self.place[s]], values)]

    def watched_gaps(self, modes: Any, values: list[Any]) -> Any:
        """A switch in a branch that is not taken has gaps of 1, which cost nothing and never cross."""
        gaps = self.gaps(modes, values)
        return stacked(self._in_branch(s, gap, 1, values) for s, gap in zip(self.relations, gaps))

    def cells(self, values: list[Any]) -> Any:
        """The cell that each argument is in, at the place of its mode."""
        cells = [ca.SX(0)] * len(self.relations)
        for switch in (switch for switch in self.switches.all if switch.kind == Kind.CELL):
            operation, operands = (
                self.tape.operations[switch.left],
                [values[o] for o in self.tape.operands[switch.left]],
            )
            if operation in SAWTEETH:
                rest, turns = _sawtooth(operation, *operands)
                cell = turns - (rest / operands[1] < 0) if operation == ca.OP_FMOD else turns
            else:
                cell = self.tape.applied(switch.left, values)
            cells[self.place[switch]] = self._in_branch(switch, cell, 0, values)
        return stacked(cells)

    def _in_branch(self, switch: Switch, value: Any, otherwise: float, values: list[Any]) -> Any:
        for condition, wanted in reversed(switch.branch):
            value = ca.if_else(values[condition], *((value, otherwise) if wanted else (otherwise, value)))
        return value

    def _gaps(self, switch: Switch, mode: Any, values: list[Any]) -> list[Any]:
        if switch.kind in (Kind.SIGN, Kind.ANGLE):
            return [values[switch.left] - (0 if switch.right is None else values[switch.right])]
        operation, operands = self.tape.operations[switch.left], self.tape.operands[switch.left]
        if self.switches.is_lookup(switch.left):
            x, *breakpoints = (values[operand] for operand in self.tape.operands[operands[0]])
            points = stacked(breakpoints)
            # The first and the last interval go on for ever.
            return [
                ca.if_else(mode > 0, x - tables.at(points, mode), 1),
                ca.if_else(mode < len(breakpoints) - 2, tables.at(points, mode + 1) - x, 1),
            ]
        x = values[operands[0]]
        if switch.kind == Kind.STEEP:
            return [x - FOOT_OF_EXPONENTIAL if operation == ca.OP_EXP else x]
        lowest = mode - {ca.OP_CEIL: 1.0, ca.OP_REMAINDER: 0.5}.get(operation, 0.0)
        if operation in SAWTEETH:
            rest, turns = _sawtooth(operation, x, values[operands[1]])
            x, lowest = rest / values[operands[1]], lowest - turns
        return [x - lowest, (lowest + 1) - x]


def _sawtooth(operation: int, dividend: Any, divisor: Any) -> tuple[Any, Any]:
    """The remainder, and the whole turns before it. Events read the remainder as written, so it must round alike."""
    rest = ca.SX.binary(operation, dividend, divisor)
    return rest, ca.floor((dividend - rest) / divisor + 0.5)
