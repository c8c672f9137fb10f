"""Makes a single condition mean the same in the interpreter as in compiled and in traced code.

A comparison gives NumPy's Boolean or Python's, depending on where its operands came from. The first adds as `or`, and
`~` turns the second into -1 or -2. So while an Algorithm's method runs, its code is replaced by a copy in which both
count as 0 or 1 in a sum, and `~` negates both.
"""

import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import pairwise
from types import CodeType, FunctionType
from typing import Any

import numpy as np
from bytecode import BinaryOp, Bytecode, Instr

SUMS = (BinaryOp.ADD, BinaryOp.SUBTRACT, BinaryOp.INPLACE_ADD, BinaryOp.INPLACE_SUBTRACT)
CONDITIONS = (bool, np.bool_)

_lock = threading.Lock()
_running: Counter[FunctionType] = Counter()
_originals: dict[FunctionType, CodeType] = {}


# The operands pass through a subscript, whose instructions, unlike a call's, are the same in each version of Python.
class _Summands:
    def __getitem__(self, pair: tuple[Any, Any]) -> tuple[Any, Any]:
        """In reverse, since unpacking leaves the first item on top of the stack."""
        left, right = pair
        return (int(right), int(left)) if type(left) in CONDITIONS and type(right) in CONDITIONS else (right, left)


class _Negated:
    def __getitem__(self, value: Any) -> Any:
        return int(value) if type(value) is np.bool_ else value


class _Inverted:
    def __getitem__(self, value: Any) -> Any:
        return np.bool_(value) if type(value) is bool else value


def _gives_number(instruction: Any) -> bool:
    """Most sums, such as `i + 1`, can then keep their speed."""
    name = instruction.name if isinstance(instruction, Instr) else ""
    if name == "BINARY_OP":
        return instruction.arg in (*SUMS, BinaryOp.TRUE_DIVIDE)
    return name == "LOAD_CONST" and type(instruction.arg) in (int, float)


def _preparation(instruction: Instr) -> list[Instr]:
    def through(subscripted: Any) -> list[Instr]:
        return [Instr("LOAD_CONST", subscripted), Instr("SWAP", 2), Instr("BINARY_SUBSCR")]

    if instruction.name == "BINARY_OP" and instruction.arg in SUMS:
        return [Instr("BUILD_TUPLE", 2), *through(_Summands()), Instr("UNPACK_SEQUENCE", 2)]
    if instruction.name == "UNARY_NEGATIVE":
        return through(_Negated())
    return through(_Inverted()) if instruction.name == "UNARY_INVERT" else []


@lru_cache(maxsize=4096)
def _rewritten(code: CodeType, filename: str) -> CodeType:
    """Code objects compare equal whatever their file, so its name is part of the cache's key."""
    program = Bytecode.from_code(code)
    instructions: list[Any] = []
    for previous, instruction in pairwise([None, *program]):
        if isinstance(instruction, Instr) and isinstance(instruction.arg, CodeType):
            instruction.arg = _rewritten(instruction.arg, filename)
        if isinstance(instruction, Instr) and not _gives_number(previous):
            for added in _preparation(instruction):
                added.location = instruction.location
                instructions.append(added)
        instructions.append(instruction)
    program[:] = instructions
    return program.to_code()


@contextmanager
def counting(functions: Sequence[FunctionType]) -> Iterator[None]:
    """The functions are changed in place, so that they find each other wherever they are named."""
    with _lock:
        for function in functions:
            if not _running[function]:
                _originals[function] = function.__code__
                function.__code__ = _rewritten(function.__code__, function.__code__.co_filename)
            _running[function] += 1
    try:
        yield
    finally:
        with _lock:
            for function in functions:
                _running[function] -= 1
                if not _running[function]:
                    function.__code__ = _originals.pop(function)
                    del _running[function]
