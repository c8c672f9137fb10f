"""Writes CasADi routines as C statements over the block of memory.

CasADi's own generator copies every argument and evaluates both sides of a choice. This one reads the slots in place,
nests what is used once so that a choice costs only the side taken, and moves whatever depends on parameters alone
into a function that runs when they change.
"""

from collections import Counter
from collections.abc import Container, Iterable
from typing import Any

import casadi as ca

from fmusmith.native import literals

LEAF, SELECT = -1, -2
DEEPEST_NESTING = 40
_FUNCTIONS = (
    "exp log sqrt sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh floor ceil fabs erf log1p expm1 "
    "pow fmod remainder atan2 hypot copysign fmin fmax"
)
FORMATS = {
    **{getattr(ca, f"OP_{name.upper()}"): f"{name}({{all}})" for name in _FUNCTIONS.split()},
    ca.OP_ADD: "({0} + {1})",
    ca.OP_SUB: "({0} - {1})",
    ca.OP_MUL: "({0} * {1})",
    ca.OP_DIV: "({0} / {1})",
    ca.OP_NEG: "(-{0})",
    ca.OP_TWICE: "(2.0 * {0})",
    ca.OP_INV: "(1.0 / {0})",
    ca.OP_ASSIGN: "{0}",
    ca.OP_SQ: "square({0})",
    ca.OP_SIGN: "sign_of({0})",
    ca.OP_CONSTPOW: "pow({0}, {1})",
    ca.OP_LT: "(double)({0} < {1})",
    ca.OP_LE: "(double)({0} <= {1})",
    ca.OP_NOT: "(double)!{0}",
    ca.OP_EQ: "(double)({0} == {1})",
    ca.OP_NE: "(double)({0} != {1})",
    ca.OP_AND: "(double)({0} && {1})",
    ca.OP_OR: "(double)({0} || {1})",
    ca.OP_IF_ELSE_ZERO: "({0} ? {1} : 0.0)",
    SELECT: "({0} ? {1} : {2})",
}
# Cheaper to repeat than to compute ahead of the choice that may not need them.
REPEATED = (ca.OP_LT, ca.OP_LE)


class Graph:
    """The operations of all the routines, each stored once, in an order in which they can be evaluated."""

    def __init__(self, parameter_slots: Container[int]) -> None:
        self.parameter_slots = parameter_slots
        self.nodes: list[tuple[int, Any]] = []
        self.numbers: dict[tuple[int, Any], int] = {}
        self.is_fixed: list[bool] = []
        self.hoisted: dict[int, int] = {}

    def add(self, function: Any, extra: str) -> list[int]:
        """The nodes of the routine's results. `extra` formats an index into its fourth argument."""
        registers: dict[int, int] = {}
        results = [0] * function.nnz_out(0)
        for k in range(function.n_instructions()):
            operation, inputs = function.instruction_id(k), function.instruction_input(k)
            output = function.instruction_output(k)[-1]
            if operation == ca.OP_OUTPUT:
                results[output] = registers[inputs[0]]
            elif operation == ca.OP_CONST:
                registers[output] = self._node(LEAF, literals.number(function.instruction_constant(k)), True)
            elif operation == ca.OP_INPUT:
                name = ("time", "v[{}]", "x[{}]", extra)[inputs[0]].format(inputs[1])
                registers[output] = self._node(LEAF, name, inputs[0] == 1 and inputs[1] in self.parameter_slots)
            else:
                operation, operands = self._simplified(operation, tuple(registers[i] for i in inputs))
                registers[output] = self._node(operation, operands, all(self.is_fixed[o] for o in operands))
        return results

    def _node(self, operation: int, operands: Any, is_fixed: bool) -> int:
        if (operation, operands) not in self.numbers:
            self.numbers[operation, operands] = len(self.nodes)
            self.nodes.append((operation, operands))
            self.is_fixed.append(is_fixed)
        return self.numbers[operation, operands]

    def _simplified(self, operation: int, operands: tuple[int, ...]) -> tuple[int, tuple[int, ...]]:
        """CasADi spells a choice as the sum of two terms of which one is zero."""
        if operation == ca.OP_ADD and all(self.nodes[o][0] == ca.OP_IF_ELSE_ZERO for o in operands):
            for first, second in (operands, operands[::-1]):
                (condition, if_true), (opposite, if_false) = self.nodes[first][1], self.nodes[second][1]
                if self.nodes[opposite] == (ca.OP_NOT, (condition,)):
                    return SELECT, (condition, if_true, if_false)
        return operation, operands

    def statements(self, results: list[int], destinations: Iterable[str], *, hoist: bool = True) -> list[str]:
        """Each destination is assigned as soon as its value is known, so none may be read by the results."""
        uses = Counter(results)
        for node in range(max(results, default=-1), -1, -1):
            operation, operands = self.nodes[node]
            if uses[node] and operation != LEAF and not (hoist and self.is_fixed[node]):
                for operand in operands:
                    uses[operand] += min(uses[node], 2) if operation in REPEATED else 1
        targets: dict[int, list[str]] = {}
        for node, destination in zip(results, destinations, strict=True):
            targets.setdefault(node, []).append(destination)
        lines: list[str] = []
        code: dict[int, str] = {}
        depth: Counter[int] = Counter()
        for node in sorted(uses):
            operation, operands = self.nodes[node]
            if operation == LEAF:
                code[node] = operands
            elif hoist and self.is_fixed[node]:
                code[node] = f"fixed[{self.hoisted.setdefault(node, len(self.hoisted))}]"
            else:
                arguments = [code[operand] for operand in operands]
                code[node] = FORMATS[operation].format(*arguments, all=", ".join(arguments))
                depth[node] = 1 + max(depth[operand] for operand in operands)
                if (uses[node] > 1 and operation not in REPEATED) or depth[node] > DEEPEST_NESTING:
                    name = f"a{len(lines)}"
                    lines.append(f"const double {name} = {code[node]};")
                    code[node], depth[node] = name, 0
            lines += [f"{destination} = {code[node]};" for destination in targets.get(node, ())]
        return lines

    def hoisted_statements(self) -> list[str]:
        return self.statements(list(self.hoisted), (f"fixed[{i}]" for i in self.hoisted.values()), hoist=False)
