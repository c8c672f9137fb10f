"""Expressions as a numbered list of operations, which is far quicker to search and to rewrite than CasADi's nodes."""

from collections.abc import Callable, Container, Iterable
from itertools import accumulate
from typing import Any

import casadi as ca

# One result of the call that is its operand.
RESULT = -1


class Tape:
    """Each operation comes after its operands. `roots` has the operation behind each non-zero of the expressions."""

    def __init__(self, expressions: Any) -> None:
        function: Any = ca.Function("tape", [], [expressions], {"allow_free": True})
        self.operations: list[int] = []
        self.operands: list[tuple[int, ...]] = []
        self.nodes: list[Any] = []
        self.constants: dict[int, float] = {}
        self.roots: list[int] = [0] * expressions.nnz()
        self._result_index: dict[int, int] = {}
        registers: dict[int, int] = {}
        numbers: dict[str, int] = {}
        for k, node in enumerate(function.instructions_sx().nonzeros()):
            operation, outputs = function.instruction_id(k), function.instruction_output(k)
            if operation == ca.OP_CONST:
                value = function.instruction_constant(k)
                if repr(value) not in numbers:
                    numbers[repr(value)] = self._append(operation, (), ca.SX(value))
                    self.constants[numbers[repr(value)]] = value
                registers[outputs[0]] = numbers[repr(value)]
                continue
            operands = tuple(registers[register] for register in function.instruction_input(k))
            if operation == ca.OP_OUTPUT:
                self.roots[outputs[1]] = operands[0]
            elif operation == ca.OP_CALL:
                call = self._append(operation, operands, node)
                for index, register in enumerate(outputs):
                    if register >= 0:
                        registers[register] = self._append(RESULT, (call,), node.get_output(index))
                        self._result_index[registers[register]] = index
            else:
                registers[outputs[0]] = self._append(operation, operands, node)

    def _append(self, operation: int, operands: tuple[int, ...], node: Any) -> int:
        self.operations.append(operation)
        self.operands.append(operands)
        self.nodes.append(node)
        return len(self.nodes) - 1

    def callee(self, call: int) -> Any:
        return self.nodes[call].which_function()

    def needed_by(self, roots: Iterable[int]) -> set[int]:
        needed = set(roots)
        pending = list(needed)
        while pending:
            for operand in self.operands[pending.pop()]:
                if operand not in needed:
                    needed.add(operand)
                    pending.append(operand)
        return needed

    def rewritten(self, special: Container[int], replace: Callable[[int, list[Any]], Any]) -> list[Any]:
        """Every operation's value, where `replace(number, values so far)` gives that of the special ones.

        It may give None to keep one. What no replacement reaches stays shared with the rest of the model.
        """
        values = list(self.nodes)
        changed: set[int] = set()
        for number, operands in enumerate(self.operands):
            value = replace(number, values) if number in special else None
            if value is None and not changed.isdisjoint(operands):
                value = self.applied(number, values)
            if value is not None:
                values[number] = value
                changed.add(number)
        return values

    def applied(self, number: int, values: list[Any]) -> Any:
        """The operation, on these values of its operands. A call gives the list of its results."""
        operation, operands = self.operations[number], [values[operand] for operand in self.operands[number]]
        if operation == RESULT:
            return operands[0][self._result_index[number]] if isinstance(operands[0], list) else self.nodes[number]
        if operation != ca.OP_CALL:
            return (ca.SX.binary if len(operands) == 2 else ca.SX.unary)(operation, *operands)
        callee = self.callee(number)
        pieces = ca.vertsplit(ca.vertcat(*operands), first_operands(callee))
        results = callee.call([ca.SX(callee.sparsity_in(i), piece) for i, piece in enumerate(pieces)], False, True)
        return [value for result in results for value in result.nonzeros()]


def first_operands(callee: Any) -> list[int]:
    """Where each argument starts among a call's operands, and where the last ends."""
    return [0, *accumulate(callee.nnz_in(index) for index in range(callee.n_in()))]
