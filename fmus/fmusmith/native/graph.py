"""CasADi's routines as one graph of operations, and what their results need of it."""

import heapq
from collections import Counter
from collections.abc import Callable, Container
from itertools import chain, repeat
from typing import Any, TypeAlias

import casadi as ca

from fmusmith.native import literals
from fmusmith.tracing.tables import ENTRY, INTERVAL
from fmusmith.tracing.tape import first_operands
from fmusmith.tracing.unlocated import IS_BELOW

LEAF, SELECT, ELEMENT, TABLE, SEARCH, PICK = range(-1, -7, -1)
DEEPEST_BRANCH = 4
# Cheaper to repeat than to compute ahead of the choice that may not need them.
REPEATED = (ca.OP_LT, ca.OP_LE)
NEVER_KEPT = (LEAF, TABLE, ca.OP_CALL, *REPEATED)
# What goes before a choice's condition, for each operand after that.
SIDES = {ca.OP_IF_ELSE_ZERO: ("",), SELECT: ("", "!")}
# The conditions and the sides that lead to it, outermost first.
Branch: TypeAlias = tuple[tuple[int, str], ...]


class Graph:
    """The operations of all the routines, each stored once, in an order in which they can be evaluated."""

    def __init__(self, parameter_slots: Container[int]) -> None:
        self.parameter_slots = parameter_slots
        self.nodes: list[tuple[int, Any]] = []
        self.numbers: dict[tuple[int, Any], int] = {}
        self.is_fixed: list[bool] = []
        # The name and the results of each function that the routines call.
        self.callees: dict[str, tuple[str, list[int]]] = {}

    def add(self, function: Any, extra: str) -> list[int]:
        """The nodes of the routine's results. `extra` formats an index into its fourth argument."""

        def leaf(argument: int, index: int) -> int:
            name = ("time", "v[{}]", "x[{}]", extra)[argument].format(index)
            return self._node(LEAF, name, argument == 1 and index in self.parameter_slots)

        return self._read(function, leaf)

    def _read(self, function: Any, leaf: Callable[[int, int], int]) -> list[int]:
        registers: dict[int, int] = {}
        results = [[0] * function.nnz_out(index) for index in range(function.n_out())]
        instructions = function.instructions_sx() if function.find_functions(0) else None
        for k in range(function.n_instructions()):
            operation, inputs = function.instruction_id(k), function.instruction_input(k)
            outputs = function.instruction_output(k)
            if operation == ca.OP_OUTPUT:
                results[outputs[0]][outputs[1]] = registers[inputs[0]]
            elif operation == ca.OP_CONST:
                registers[outputs[0]] = self._literal(function.instruction_constant(k))
            elif operation == ca.OP_INPUT:
                registers[outputs[0]] = leaf(*inputs)
            elif operation == ca.OP_CALL:
                assert instructions is not None
                registers |= zip(outputs, self._call(instructions[k].which_function(), [registers[i] for i in inputs]))
            else:
                operation, operands = self._simplified(operation, tuple(registers[i] for i in inputs))
                registers[outputs[0]] = self._applied(operation, *operands)
        return [node for nodes in results for node in nodes]

    def _call(self, callee: Any, arguments: list[int]) -> list[int]:
        if callee.name() == IS_BELOW:
            return [self._applied(ca.OP_LT, *arguments)]
        # An entry is linear in its table, so its derivative is an entry too, of the table of seeds that comes last.
        if callee.name() == INTERVAL or callee.name().replace("fwd1_", "") == ENTRY:
            entries = arguments[-callee.nnz_in(1) :]
            table = self._applied(TABLE, *entries)
            if callee.name() == INTERVAL:
                return [self._applied(SEARCH, table, self._literal(len(entries)), arguments[0])]
            return entries[:1] if len(set(entries)) == 1 else [self._applied(PICK, table, arguments[0])]
        name, results = self._define(callee)
        call = self._node(ca.OP_CALL, (self._node(LEAF, name, True), self._literal(len(results)), *arguments), False)
        return [
            result if self.is_fixed[result] else self._applied(ELEMENT, call, self._literal(index))
            for index, result in enumerate(results)
        ]

    def _define(self, callee: Any) -> tuple[str, list[int]]:
        """The name and the results of a C function from one array of all its arguments to one of all its results."""
        if (key := callee.serialize()) not in self.callees:
            firsts = first_operands(callee)
            results = self._read(callee, lambda argument, i: self._node(LEAF, f"in[{firsts[argument] + i}]", False))
            self.callees[key] = f"model_iteration_{len(self.callees)}", results
        return self.callees[key]

    def _literal(self, number: float) -> int:
        return self._node(LEAF, literals.number(number), True)

    def _applied(self, operation: int, *operands: int) -> int:
        return self._node(operation, operands, all(self.is_fixed[operand] for operand in operands))

    def _node(self, operation: int, operands: Any, is_fixed: bool) -> int:
        if (operation, operands) not in self.numbers:
            self.numbers[operation, operands] = len(self.nodes)
            self.nodes.append((operation, operands))
            self.is_fixed.append(is_fixed)
        return self.numbers[operation, operands]

    def _simplified(self, operation: int, operands: tuple[int, ...]) -> tuple[int, tuple[int, ...]]:
        """CasADi spells a choice as the sum of two terms of which one is zero, and a trace 1 / x as 2 * (0.5 / x)."""
        inner, terms = self.nodes[operands[0]]
        if (operation, inner) == (ca.OP_TWICE, ca.OP_DIV) and self.nodes[terms[0]] == (LEAF, "0.5"):
            return ca.OP_INV, terms[1:]
        if operation == ca.OP_ADD and all(self.nodes[o][0] == ca.OP_IF_ELSE_ZERO for o in operands):
            for first, second in (operands, operands[::-1]):
                (condition, if_true), (opposite, if_false) = self.nodes[first][1], self.nodes[second][1]
                if self.nodes[opposite] == (ca.OP_NOT, (condition,)):
                    return SELECT, (condition, if_true, if_false)
        return operation, operands

    def worth_keeping(self, computed: list[int], wanted: list[int], modes: Container[str]) -> list[int]:
        """The nodes that `computed` always needs, that no input changes, and that `wanted` can start from."""
        uses, branches = self.demand(computed)
        posed: set[int] = set()
        for node in sorted(uses):
            operation, operands = self.nodes[node]
            if operation == LEAF:
                is_posed = operands.startswith("x[") or operands in modes
            else:
                is_posed = posed.issuperset(operands)
            if is_posed or self.is_fixed[node]:
                posed.add(node)
        ready = {
            node for node in posed if not (self.is_fixed[node] or branches[node] or self.nodes[node][0] in NEVER_KEPT)
        }
        return sorted(ready & self.demand(wanted, ready)[0].keys())

    def demand(
        self, results: list[int], known: Container[int] = (), *, hoist: bool = True
    ) -> tuple[Counter[int], dict[int, Branch]]:
        """How often the results use each node, and the innermost branch that holds all those uses."""
        uses = Counter(results)
        branches: dict[int, Branch] = dict.fromkeys(results, ())
        # The highest first, so that all of a node's uses are known before its operands' are counted.
        pending = sorted(-node for node in uses)
        while pending:
            node = -heapq.heappop(pending)
            operation, operands = self.nodes[node]
            if operation != LEAF and node not in known and not (hoist and self.is_fixed[node]):
                own = branches[node]
                sides = [(*own, (operands[0], side))[:DEEPEST_BRANCH] for side in SIDES.get(operation, ())]
                for operand, branch in zip(operands, chain([own], sides, repeat(own))):
                    if operand not in uses:
                        heapq.heappush(pending, -operand)
                    uses[operand] += min(uses[node], 2) if operation in REPEATED else 1
                    branches[operand] = _common(branches.get(operand, branch), branch)
        return uses, branches


def _common(first: Branch, second: Branch) -> Branch:
    while second[: len(first)] != first:
        first = first[:-1]
    return first
