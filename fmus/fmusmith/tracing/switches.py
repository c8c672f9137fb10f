"""Finds the switches: the operations whose result jumps or kinks as the states and time move."""

import enum
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import casadi as ca

from fmusmith.tracing.tables import INTERVAL
from fmusmith.tracing.tape import RESULT, Tape

EQUALITIES = (ca.OP_EQ, ca.OP_NE)
COMPARISONS = (ca.OP_LT, ca.OP_LE, *EQUALITIES)
EXTREMES = (ca.OP_FMIN, ca.OP_FMAX)
STAIRS = (ca.OP_FLOOR, ca.OP_CEIL)
SAWTEETH = (ca.OP_FMOD, ca.OP_REMAINDER)
# Each changes within a few units of its argument, and is flat beyond.
STEEP = (ca.OP_TANH, ca.OP_ERF, ca.OP_ATAN, ca.OP_COSH, ca.OP_EXP)
PERIODIC = (ca.OP_SIN, ca.OP_COS, ca.OP_TAN)
# The place of the operand whose sign each one reads.
SIGNED_OPERAND = {ca.OP_SIGN: 0, ca.OP_FABS: 0, ca.OP_ATAN2: 0, ca.OP_COPYSIGN: 1}
DEEPEST_BRANCH = 8
# The conditions, each with the value that it must have for an operation's value to be used, outermost first.
Branch: TypeAlias = tuple[tuple[int, bool], ...]


class Kind(enum.IntEnum):
    """In the order in which the stepper expects their relations."""

    # Its mode is the sign of a difference.
    SIGN = 1
    # Its mode is a whole number, such as the result of `floor` or the interval of a table.
    CELL = 2
    # It has no mode, since it is smooth; but it may be too narrow for a long stride to notice.
    STEEP = 3
    # Nor has this; but a stride must not span whole turns of it.
    ANGLE = 4


@dataclass(eq=False)
class Switch:
    """`left` and `right` are what a sign compares. Otherwise `left` is the angle, or the operation itself."""

    kind: Kind
    left: int
    right: int | None = None
    # The operations that read it, each with -1 if it reads the opposite sign.
    readers: dict[int, int] = field(default_factory=dict)
    branch: Branch = ()
    can_jump: bool = False

    @property
    def has_mode(self) -> bool:
        return self.kind in (Kind.SIGN, Kind.CELL)


class Switches:
    """Those of the derivatives, and those of what is only watched: requirements and the conditions of events."""

    def __init__(self, tape: Tape, moving_symbols: Any, derivatives: list[int], watched: list[int]) -> None:
        self.tape = tape
        self.in_derivatives = tape.needed_by(derivatives)
        self.located = self.in_derivatives | tape.needed_by(watched)
        self.users: defaultdict[int, list[int]] = defaultdict(list)
        for number, operands in enumerate(tape.operands):
            for operand in operands:
                self.users[operand].append(number)
        self._by_key: dict[tuple[Kind, int, int | None], Switch] = {}
        self.read_by: dict[int, Switch] = {}
        # Whether each operation changes between two crossings.
        self.moves = [False] * len(tape.nodes)
        # Whether it reads the states or the time at all.
        self.varies = [False] * len(tape.nodes)
        hashes = {symbol.element_hash() for symbol in moving_symbols.nonzeros()}
        for number, operands in enumerate(tape.operands):
            if tape.operations[number] == ca.OP_PARAMETER:
                self.moves[number] = tape.nodes[number].element_hash() in hashes
            elif any(self.moves[operand] for operand in operands):
                self.moves[number] = self._study(number)
            self.varies[number] = self.moves[number] or any(self.varies[operand] for operand in operands)
        self.branches = self._branches([*derivatives, *watched])
        found = [switch for switch in self._by_key.values() if not self.located.isdisjoint(switch.readers)]
        self.all = sorted(found, key=lambda switch: switch.kind)
        for switch in self.all:
            first, *others = (self.branches[reader] for reader in switch.readers if reader in self.located)
            for other in others:
                first = _common(first, other)
            switch.branch = first

    def _study(self, number: int) -> bool:
        """Notes the operation if it is a switch, and gives whether it still moves once that is frozen."""
        operation, operands = self.tape.operations[number], self.tape.operands[number]
        # A kink in a gap needs no locating: the gap is probed for turning back anyway.
        is_derived = number in self.in_derivatives
        if operation in COMPARISONS:
            if (sawtooth := self._sawtooth_below_zero(number)) is not None:
                self._note(number, Kind.CELL, sawtooth, can_jump=True)
            elif all(math.isfinite(self.tape.constants.get(operand, 0.0)) for operand in operands):
                self._note_sign(number, *operands, can_jump=not self._is_of_extreme(number))
            return False
        if operation == ca.OP_SIGN:
            self._note_sign(number, operands[0], None, can_jump=True)
            return False
        if operation in STAIRS or self.is_lookup(number):
            self._note(number, Kind.CELL, number, can_jump=operation in STAIRS)
            return False
        if operation == ca.OP_SUB and self._is_rounding(number):
            self._note(number, Kind.CELL, operands[1], can_jump=True)
            return False
        if operation in SAWTEETH:
            self._note(number, Kind.CELL, number, can_jump=True)
        elif operation in PERIODIC:
            self._note(number, Kind.ANGLE, operands[0], can_jump=False)
        elif is_derived and operation in EXTREMES:
            self._note_sign(number, *operands, can_jump=False)
        elif is_derived and operation in SIGNED_OPERAND and self.moves[operands[SIGNED_OPERAND[operation]]]:
            if operation != ca.OP_FABS or not self._is_signed_square(number):
                self._note_sign(number, operands[SIGNED_OPERAND[operation]], None, can_jump=operation != ca.OP_FABS)
        elif is_derived and (operation in STEEP or self._is_bell(number)):
            self._note(number, Kind.STEEP, number, can_jump=False)
        return True

    def _note(
        self, reader: int, kind: Kind, left: int, right: int | None = None, sense: int = 1, *, can_jump: bool
    ) -> None:
        switch = self._by_key.setdefault((kind, left, right), Switch(kind, left, right))
        switch.readers[reader] = sense
        switch.can_jump |= can_jump and reader in self.in_derivatives
        self.read_by[reader] = switch

    def _note_sign(self, reader: int, left: int, right: int | None, *, can_jump: bool) -> None:
        """`v > 0`, `sign(-2 * v)` and `abs(v)` share one switch, so that they change together."""
        sense, constants = 1, self.tape.constants
        if constants.get(left) == 0 and right is not None:
            left, right, sense = right, None, -1
        elif right is not None and constants.get(right) == 0:
            right = None
        while right is None:
            operation, operands = self.tape.operations[left], self.tape.operands[left]
            if operation == ca.OP_SUB:
                left, right = operands
            elif operation in (ca.OP_NEG, ca.OP_TWICE):
                left, sense = operands[0], -sense if operation == ca.OP_NEG else sense
            elif operation in (ca.OP_MUL, ca.OP_DIV) and constants.get(operands[1], 0) != 0:
                left, sense = operands[0], sense if constants[operands[1]] > 0 else -sense
            elif operation == ca.OP_MUL and constants.get(operands[0], 0) != 0:
                left, sense = operands[1], sense if constants[operands[0]] > 0 else -sense
            else:
                break
        if right is not None and right < left:
            left, right, sense = right, left, -sense
        self._note(reader, Kind.SIGN, left, right, sense, can_jump=can_jump)

    def has_own_edge(self, switch: Switch) -> bool:
        """Whether the derivatives may tell a difference of zero from both signs, as `v == 0` and sign(v)**2 do."""
        tape = self.tape
        readers = [r for r in switch.readers if r in self.in_derivatives and tape.operations[r] != ca.OP_FABS]
        if switch.kind != Kind.SIGN or not readers:
            return False
        if len(readers) > 1 or tape.operations[readers[0]] in EQUALITIES:
            return True
        tests = (*COMPARISONS, ca.OP_FABS, ca.OP_SQ)
        return any(tape.operations[user] in tests for user in self.users[readers[0]])

    def is_lookup(self, number: int) -> bool:
        is_result = self.tape.operations[number] == RESULT
        return is_result and self.tape.callee(self.tape.operands[number][0]).name() == INTERVAL

    def _is_rounding(self, difference: int) -> bool:
        """A trace spells round(x) as x - remainder(x, 1)."""
        x, rest = self.tape.operands[difference]
        if self.tape.operations[rest] != ca.OP_REMAINDER:
            return False
        dividend, divisor = self.tape.operands[rest]
        return dividend == x and self.tape.constants.get(divisor) == 1

    def _sawtooth_below_zero(self, comparison: int) -> int | None:
        """A trace spells a % b with the test fmod(a, b) * sign(b) < 0, which only asks whether a / b is negative."""
        tape = self.tape
        left, right = tape.operands[comparison]
        if tape.operations[comparison] != ca.OP_LT or tape.constants.get(right) != 0:
            return None
        operation, factors = tape.operations[left], tape.operands[left]
        for rest in (left,) if operation == ca.OP_FMOD else factors:
            if tape.operations[rest] == ca.OP_FMOD and self.moves[rest]:
                divisor = tape.operands[rest][1]
                signs = [f for f in factors if tape.operations[f] == ca.OP_SIGN and tape.operands[f] == (divisor,)]
                number = tape.constants.get(divisor, 0.0)
                if {ca.OP_FMOD: number > 0, ca.OP_NEG: number < 0, ca.OP_MUL: bool(signs)}.get(operation):
                    return rest
        return None

    def _is_of_extreme(self, comparison: int) -> bool:
        """A trace spells `minimum` and `maximum` as choices between what they compare and, failing both, NaN."""
        tape, has_fallback = self.tape, False
        for user in self.users[comparison]:
            if tape.operations[user] == ca.OP_NOT:
                has_fallback = True
                if not all(self._chooses_nan(choice, 3) for choice in self.users[user]):
                    return False
            elif tape.operations[user] != ca.OP_IF_ELSE_ZERO or tape.operands[user][1] not in tape.operands[comparison]:
                return False
        return has_fallback

    def _chooses_nan(self, number: int, depth: int) -> bool:
        if self.tape.operations[number] not in (ca.OP_IF_ELSE_ZERO, ca.OP_ADD) or depth == 0:
            return math.isnan(self.tape.constants.get(number, 0.0))
        return any(self._chooses_nan(operand, depth - 1) for operand in self.tape.operands[number])

    def _is_signed_square(self, magnitude: int) -> bool:
        """v * abs(v), as in drag, is smooth enough for error control alone."""
        tape, (argument,) = self.tape, self.tape.operands[magnitude]

        def has_factor(number: int) -> bool:
            is_product = tape.operations[number] in (ca.OP_MUL, ca.OP_NEG, ca.OP_TWICE)
            return number == argument or (is_product and argument in tape.operands[number])

        def is_squared(number: int, depth: int) -> bool:
            return bool(self.users[number]) and all(
                tape.operations[user] == ca.OP_MUL
                and (any(map(has_factor, tape.operands[user])) or (depth > 0 and is_squared(user, depth - 1)))
                for user in self.users[number]
            )

        return is_squared(magnitude, 1)

    def _is_bell(self, square: int) -> bool:
        """The square in 1 / (1 + u**2)."""
        tape = self.tape
        return tape.operations[square] == ca.OP_SQ and any(
            tape.operations[total] == ca.OP_ADD
            and any(tape.constants.get(term) == 1 for term in tape.operands[total])
            and any(tape.operations[q] == ca.OP_DIV and tape.operands[q][1] == total for q in self.users[total])
            for total in self.users[square]
        )

    def _branches(self, roots: Iterable[int]) -> dict[int, Branch]:
        branches: dict[int, Branch] = dict.fromkeys(roots, ())
        for number in sorted(self.located, reverse=True):
            for place, operand in enumerate(self.tape.operands[number]):
                branch = (*branches[number], *self._guard(number, place))[:DEEPEST_BRANCH]
                branches[operand] = _common(branches.get(operand, branch), branch)
        return branches

    def _guard(self, number: int, place: int) -> Branch:
        """What decides whether this operand matters: the condition of a choice, or the steady half of & and |."""
        operation = self.tape.operations[number]
        if operation not in (ca.OP_IF_ELSE_ZERO, ca.OP_AND, ca.OP_OR):
            return ()
        own, other = self.tape.operands[number][place], self.tape.operands[number][1 - place]
        if operation == ca.OP_IF_ELSE_ZERO:
            return ((other, True),) if place == 1 and not self.moves[other] else ()
        return ((other, operation == ca.OP_AND),) if self.varies[own] and not self.varies[other] else ()


def _common(first: Branch, second: Branch) -> Branch:
    return first if first == second else tuple(condition for condition in first if condition in second)
