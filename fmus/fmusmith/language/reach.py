"""What a method can touch, read from its bytecode; this is all that is known of an Algorithm before it runs."""

import dis
import inspect
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeGuard

from fmusmith.support.errors import PACKAGE, is_users, place

IN_PLACE = {"at", "copyto", "fill", "fill_diagonal", "place", "put", "putmask", "shuffle", "sort"}


@dataclass
class Reach:
    loaded: set[str] = field(default_factory=set)
    stored: set[str] = field(default_factory=set)
    # With their places: what is surely assigned on `self`, and what stands beside an `is`.
    stored_on_self: dict[str, str] = field(default_factory=dict)
    compared_by_identity: dict[str, str] = field(default_factory=dict)
    compared_with_text: dict[str, str] = field(default_factory=dict)
    # Whether any of it could change an array in place.
    mutates: bool = False
    functions: list[FunctionType] = field(default_factory=list)
    codes: list[CodeType] = field(default_factory=list)
    constants: list[Any] = field(default_factory=list)


def is_helper(value: object) -> TypeGuard[FunctionType]:
    """A plain function that is compiled along with the method that calls it."""
    if not isinstance(value, FunctionType):
        return False
    return is_users(value.__code__.co_filename) or value.__code__.co_filename.startswith(str(PACKAGE / "math"))


def reach(cls: type, function: Any) -> Reach:
    """The attributes, code and outside values of the method and of all that it calls."""
    found = Reach()
    pending, seen = [function], set()
    while pending:
        value = pending.pop()
        value = value.fget if isinstance(value, property) else getattr(value, "py_func", value)
        value = getattr(value, "__func__", value)
        if id(value) in seen:
            continue
        seen.add(id(value))
        if not is_helper(value):
            found.constants.append(value)
            continue
        found.functions.append(value)
        names: list[str] = []
        for code in nested_codes(value.__code__):
            found.codes.append(code)
            names += code.co_names
            scanned = _scan(code, code.co_filename)
            found.loaded |= scanned.loaded
            found.stored |= scanned.stored
            found.stored_on_self = scanned.stored_on_self | found.stored_on_self
            found.compared_by_identity |= scanned.compared_by_identity
            found.compared_with_text |= scanned.compared_with_text
            found.mutates |= scanned.mutates
        outside = [value.__globals__[name] for name in names if name in value.__globals__]
        outside += [cell.cell_contents for cell in value.__closure__ or ()]
        pending += [*outside, *(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
        pending += _members([*cls.__mro__, *outside], names)
    return found


@lru_cache(maxsize=4096)
def _scan(code: CodeType, filename: str) -> Reach:
    """Code objects compare equal whatever their file, so its name is part of the cache's key."""
    found, instructions = Reach(), list(dis.get_instructions(code))
    found.mutates = bool(IN_PLACE.intersection(code.co_names)) or "'out'" in repr(code.co_consts)
    for index, instruction in enumerate(instructions):
        line = instruction.positions.lineno if instruction.positions else None
        if instruction.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            found.loaded.add(instruction.argval)
        elif instruction.opname == "STORE_ATTR":
            found.stored.add(instruction.argval)
            if instructions[index - 1].argrepr.split(", ")[-1] == "self":
                found.stored_on_self.setdefault(instruction.argval, place(filename, line))
        elif instruction.opname == "COMPARE_OP":
            attribute, constant = instructions[index - 2 : index]
            if (attribute.opname, constant.opname, type(constant.argval)) == ("LOAD_ATTR", "LOAD_CONST", str):
                found.compared_with_text[attribute.argval] = place(filename, line)
        elif instruction.opname in ("STORE_SUBSCR", "STORE_SLICE", "BINARY_OP"):
            found.mutates |= instruction.opname != "BINARY_OP" or instruction.argrepr.endswith("=")
        elif instruction.opname == "IS_OP" and instructions[index - 1].argval is not None:
            nearby = instructions[max(index - 3, 0) : index]
            found.compared_by_identity |= {
                other.argval: place(filename, line) for other in nearby if other.opname == "LOAD_ATTR"
            }
    return found


def nested_codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_codes(constant)


def _members(owners: list[Any], names: list[str]) -> list[Any]:
    """Whatever the names could mean on these classes and on the user's modules, such as `helpers.filters.gain`."""
    members: list[Any] = []
    for owner in owners:
        if inspect.isclass(owner) or (
            isinstance(owner, ModuleType) and is_users(vars(owner).get("__file__") or "<frozen")
        ):
            new = [vars(owner)[name] for name in names if name in vars(owner)]
            members += new
            owners += [m for m in new if isinstance(m, ModuleType) and not any(m is known for known in owners)]
    return members
