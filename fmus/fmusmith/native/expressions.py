"""Writes CasADi routines as C statements over the block of memory.

CasADi's own generator copies every argument and evaluates both sides of a choice. This one reads the slots in place,
evaluates only the side taken, and moves whatever depends on parameters alone into a function that runs when they
change.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import casadi as ca

from fmusmith.native import literals
from fmusmith.native.graph import ELEMENT, LEAF, PICK, REPEATED, SEARCH, SELECT, SIDES, TABLE, Branch, Graph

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
    ELEMENT: "{0}[{1}]",
    # A table is written as its first entry's address and the stride to the next.
    SEARCH: "table_interval({all})",
    PICK: "table_entry({all})",
}


def _in_place(entries: list[str]) -> str | None:
    """The table of entries that lie evenly spaced in one array."""
    first, second = (re.fullmatch(r"(\w+)\[(\d+)\]", entry) for entry in entries[:2])
    if not (first and second):
        return None
    array, start, stride = first[1], int(first[2]), int(second[2]) - int(first[2])
    is_even = all(entry == f"{array}[{start + stride * k}]" for k, entry in enumerate(entries))
    return f"{array} + {start}, {stride}" if is_even else None


class Writer:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        # The nodes in `fixed`, and where each node or table starts there.
        self.hoisted: list[int] = []
        self.starts: dict[int, int] = {}
        self.constant_tables: dict[int, str] = {}
        self.called: set[str] = set()

    def statements(
        self, results: list[int], destinations: Iterable[str], *, hoist: bool = True, kept: Sequence[int] = ()
    ) -> list[str]:
        """Each destination is assigned as soon as its value is known, so none may be read by the results.

        The nodes in `kept` are not computed, but read from `extra`.
        """
        places = {node: place for place, node in enumerate(kept)}
        uses, branches = self.graph.demand(results, places, hoist=hoist)
        targets: dict[int, list[str]] = {}
        for node, destination in zip(results, destinations, strict=True):
            targets.setdefault(node, []).append(destination)
        declarations: list[str] = []
        # The statements of a branch wait here for the choice that takes it.
        lines: defaultdict[Branch, list[str]] = defaultdict(list)
        code: dict[int, str] = {}
        depth: Counter[int] = Counter()
        for node in sorted(uses):
            (operation, operands), branch = self.graph.nodes[node], branches[node]
            if operation == LEAF:
                code[node] = operands
            elif operation == TABLE and (table := self._existing_table(node)):
                code[node] = table
            elif hoist and self.graph.is_fixed[node]:
                if node not in self.starts:
                    self.starts[node] = len(self.hoisted)
                    self.hoisted += operands if operation == TABLE else [node]
                code[node] = ("fixed + {}, 1" if operation == TABLE else "fixed[{}]").format(self.starts[node])
            elif operation == TABLE:
                declarations.append(f"double a{node}[{len(operands)}];")
                lines[branch] += [f"a{node}[{k}] = {code[operand]};" for k, operand in enumerate(operands)]
                code[node] = f"a{node}, 1"
            elif node in places:
                code[node] = f"extra[{places[node]}]"
            elif operation == ca.OP_CALL:
                callee, size, *arguments = (code[operand] for operand in operands)
                self.called.add(callee)
                declarations.append(f"double a{node}[{size}];")
                given = f"const double given{node}[] = {{{', '.join(arguments)}}};"
                lines[branch] += [given, f"{callee}(given{node}, a{node});"]
                code[node] = f"a{node}"
            else:
                arguments = [code[operand] for operand in operands]
                for side in SIDES.get(operation, ()):
                    if body := lines.pop((*branch, (operands[0], side)), None):
                        lines[branch] += [f"if ({side}{arguments[0]}) {{", *(f"    {line}" for line in body), "}"]
                code[node] = FORMATS[operation].format(*arguments, all=", ".join(arguments))
                depth[node] = 1 + max(depth[operand] for operand in operands)
                if (uses[node] > 1 and operation not in REPEATED) or depth[node] > DEEPEST_NESTING:
                    if branch:
                        declarations.append(f"double a{node} = 0.0;")
                    lines[branch].append(f"{'' if branch else 'const double '}a{node} = {code[node]};")
                    code[node], depth[node] = f"a{node}", 0
            lines[()] += [f"{destination} = {code[node]};" for destination in targets.get(node, ())]
        return declarations + lines[()]

    def _existing_table(self, node: int) -> str | None:
        """One that needs no filling: its entries are slots or numbers."""
        entries = [self.graph.nodes[operand] for operand in self.graph.nodes[node][1]]
        if any(operation != LEAF for operation, _ in entries):
            return None
        texts = [text for _, text in entries]
        if not self.graph.is_fixed[node] or any("[" in text for text in texts):
            return _in_place(texts)
        self.constant_tables[node] = literals.table(f"double TABLE_{node}", texts)
        return f"TABLE_{node}, 1"

    def hoisted_statements(self) -> list[str]:
        return self.statements(self.hoisted, (f"fixed[{i}]" for i in range(len(self.hoisted))), hoist=False)
