"""Whether an Algorithm's method could change an array in place, read from its bytecode."""

import dis
import math
from collections.abc import Container
from itertools import pairwise

import numpy as np

from fmusmith.language.declarations import Declaration
from fmusmith.language.reach import IN_PLACE, Reach

# These give a new value or none, whatever their operands.
READERS = ("COMPARE_OP", "CONTAINS_OP", "UNARY_", "TO_BOOL")
# These may give a view of an operand.
SUBSCRIPTS, CALLS = ("BINARY_SUBSCR", "BINARY_SLICE"), ("CALL", "CALL_KW")
# After these, it is no longer plain where a value lies on the stack.
SHUFFLERS = ("JUMP", "POP_JUMP", "SWAP", "COPY", "FOR_ITER", "UNPACK", "STORE_FAST_")


def may_change(found: Reach, name: str, declared: Container[str]) -> bool:
    """False only if each use of `.name` surely reads. Assigning it to one of the `declared` variables copies it."""
    if name in found.stored:
        return True
    for code in found.codes:
        instructions = list(dis.get_instructions(code))
        uses = _Uses(instructions, declared, calls_read=_calls_only_read(found, instructions, declared))
        if not uses.only_read("LOAD_ATTR", name):
            return True
    return False


def _calls_only_read(found: Reach, instructions: list[dis.Instruction], declared: Container[str]) -> bool:
    """Whether nothing can be called but built-in functions and those of NumPy that do not work in place."""
    has_objects = any(
        first.opname == "IMPORT_NAME" or (_names(first)[-1:] == ("self",) and second.argval not in declared)
        for first, second in pairwise(instructions)
    )
    is_plain = all(
        value is np or value is math or isinstance(value, Declaration | float | int) for value in found.constants
    )
    works_in_place = IN_PLACE & found.loaded or "'out'" in repr(found.codes[0].co_consts)
    return len(found.codes) == 1 and is_plain and not (has_objects or works_in_place)


def _names(instruction: dis.Instruction) -> tuple[str, ...]:
    """From Python 3.13 on, one instruction may store or load two locals."""
    return instruction.argval if isinstance(instruction.argval, tuple) else (instruction.argval,)


class _Uses:
    def __init__(self, instructions: list[dis.Instruction], declared: Container[str], *, calls_read: bool) -> None:
        self.instructions = instructions
        self.declared = declared
        self.passers = SUBSCRIPTS + CALLS if calls_read else SUBSCRIPTS
        self.aliases: set[str] = set()

    def only_read(self, load: str, name: str) -> bool:
        for index, each in enumerate(self.instructions):
            names = _names(each)[1:] if each.opname.startswith("STORE_") else _names(each)
            if load in each.opname and name in names and not self._is_read(index, above=names[::-1].index(name)):
                return False
        return True

    def _is_read(self, load: int, above: int) -> bool:
        """Follows the loaded value, counting the values `above` it on the stack, to the instruction that takes it."""
        for each in self.instructions[load + 1 :]:
            operation, effect = each.opname, dis.stack_effect(each.opcode, each.arg)
            if operation.startswith("STORE_FAST") and above == 0:
                return self._is_alias_read(_names(each)[0])
            if operation.startswith(SHUFFLERS):
                return operation.startswith("POP_JUMP") and above == 0
            above += effect
            if operation.startswith(("LOAD_", "KW_NAMES", "EXTENDED_ARG", "PRECALL")):
                continue
            # A store leaves no result in the place of its operands.
            if above > 0 or (above == 0 and operation.startswith(("STORE_", "POP_TOP"))):
                continue
            if operation in self.passers:
                above = 0
            else:
                return self._reads(each, above)
        return False

    def _is_alias_read(self, alias: str) -> bool:
        is_new = alias not in self.aliases
        self.aliases.add(alias)
        return not is_new or self.only_read("LOAD_FAST", alias)

    def _reads(self, instruction: dis.Instruction, above: int) -> bool:
        """`above` is -1 if the value was the deepest of the operands of a store, which is what is stored."""
        if instruction.opname == "BINARY_OP":
            return above < 0 or not instruction.argrepr.endswith("=")
        if instruction.opname == "STORE_ATTR":
            return above == -1 and instruction.argval in self.declared
        if instruction.opname in ("STORE_SUBSCR", "STORE_SLICE"):
            return above == -1
        return instruction.opname.startswith(READERS)
