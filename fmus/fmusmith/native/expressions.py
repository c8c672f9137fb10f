"""Writes CasADi routines as C statements over the block of memory.

CasADi's own generator copies every argument and evaluates both sides of a choice. This one reads the slots in place,
evaluates only the side taken, and moves whatever depends on parameters alone into a function that runs when they
change.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable
from itertools import accumulate, chain, repeat
from typing import Any, TypeAlias

import casadi as ca

from fmusmith.native import literals

LEAF, SELECT, ELEMENT = -1, -2, -3
DEEPEST_NESTING = 40
DEEPEST_BRANCH = 4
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
    ELEMENT: "{0}[{1}]",
}
# Cheaper to repeat than to compute ahead of the choice that may not need them.
REPEATED = (ca.OP_LT, ca.OP_LE)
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
        self.hoisted: dict[int, int] = {}
        # The name and the statements of each function that the routines call.
        self.callees: dict[str, tuple[str, list[str]]] = {}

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
                registers[outputs[0]] = self._node(LEAF, literals.number(function.instruction_constant(k)), True)
            elif operation == ca.OP_INPUT:
                registers[outputs[0]] = leaf(*inputs)
            elif operation == ca.OP_CALL:
                assert instructions is not None
                callee = self._node(LEAF, self._define(instructions[k].which_function()), True)
                size = self._node(LEAF, str(len(outputs)), True)
                call = self._node(ca.OP_CALL, (callee, size, *(registers[i] for i in inputs)), False)
                for index, output in enumerate(outputs):
                    registers[output] = self._node(ELEMENT, (call, self._node(LEAF, str(index), True)), False)
            else:
                operation, operands = self._simplified(operation, tuple(registers[i] for i in inputs))
                registers[outputs[0]] = self._node(operation, operands, all(self.is_fixed[o] for o in operands))
        return [node for nodes in results for node in nodes]

    def _define(self, callee: Any) -> str:
        """The name of a C function from one array of all its arguments to one of all its results."""
        if (key := callee.serialize()) not in self.callees:
            firsts = [0, *accumulate(callee.nnz_in(index) for index in range(callee.n_in()))]
            results = self._read(callee, lambda argument, i: self._node(LEAF, f"in[{firsts[argument] + i}]", False))
            body = self.statements(results, (f"out[{i}]" for i in range(len(results))), hoist=False)
            self.callees[key] = f"model_iteration_{len(self.callees)}", body
        return self.callees[key][0]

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
        uses, branches = self._demand(results, hoist=hoist)
        targets: dict[int, list[str]] = {}
        for node, destination in zip(results, destinations, strict=True):
            targets.setdefault(node, []).append(destination)
        declarations: list[str] = []
        # The statements of a branch wait here for the choice that takes it.
        lines: defaultdict[Branch, list[str]] = defaultdict(list)
        code: dict[int, str] = {}
        depth: Counter[int] = Counter()
        for node in sorted(uses):
            (operation, operands), branch = self.nodes[node], branches[node]
            if operation == LEAF:
                code[node] = operands
            elif hoist and self.is_fixed[node]:
                code[node] = f"fixed[{self.hoisted.setdefault(node, len(self.hoisted))}]"
            elif operation == ca.OP_CALL:
                callee, size, *arguments = (code[operand] for operand in operands)
                declarations.append(f"double a{node}[{size}];")
                lines[branch].append(
                    f"{{ const double given[] = {{{', '.join(arguments)}}}; {callee}(given, a{node}); }}"
                )
                code[node] = f"a{node}"
            else:
                arguments = [code[operand] for operand in operands]
                for side in SIDES.get(operation, ()):
                    if body := lines.pop((*branch, (operands[0], side)), None):
                        lines[branch] += [f"if ({side}{arguments[0]}) {{", *(f"    {line}" for line in body), "}"]
                code[node] = FORMATS[operation].format(*arguments, all=", ".join(arguments))
                depth[node] = 1 + max(depth[operand] for operand in operands)
                if (uses[node] > 1 and operation not in REPEATED) or depth[node] > DEEPEST_NESTING:
                    declarations += [f"double a{node} = 0.0;"] * bool(branch)
                    lines[branch].append(f"{'' if branch else 'const double '}a{node} = {code[node]};")
                    code[node], depth[node] = f"a{node}", 0
            lines[()] += [f"{destination} = {code[node]};" for destination in targets.get(node, ())]
        return declarations + lines[()]

    def _demand(self, results: list[int], *, hoist: bool) -> tuple[Counter[int], dict[int, Branch]]:
        """How often the results use each node, and the innermost branch that holds all those uses."""
        uses = Counter(results)
        branches: dict[int, Branch] = dict.fromkeys(results, ())
        for node in range(max(results, default=-1), -1, -1):
            operation, operands = self.nodes[node]
            if uses[node] and operation != LEAF and not (hoist and self.is_fixed[node]):
                own = branches[node]
                sides = [(*own, (operands[0], side))[:DEEPEST_BRANCH] for side in SIDES.get(operation, ())]
                for operand, branch in zip(operands, chain([own], sides, repeat(own))):
                    uses[operand] += min(uses[node], 2) if operation in REPEATED else 1
                    branches[operand] = _common(branches.get(operand, branch), branch)
        return uses, branches

    def hoisted_statements(self) -> list[str]:
        return self.statements(list(self.hoisted), (f"fixed[{i}]" for i in self.hoisted.values()), hoist=False)


def _common(first: Branch, second: Branch) -> Branch:
    while second[: len(first)] != first:
        first = first[:-1]
    return first
