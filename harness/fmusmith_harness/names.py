"""The names of the elements of arrays, such as m[2,3], which count from 1."""

import itertools
import re
from collections.abc import Iterable, Mapping
from typing import TypeVar

from fmusmith.support.errors import MisuseError

ELEMENT = re.compile(r"(.+)\[\s*(\d{1,9}(?:\s*,\s*\d{1,9})*)\s*\]")
SLICE = re.compile(r"(.+)\[([\d\s:,]+)\]")
AXIS = re.compile(r"\s*(?:(\d{1,9})|(\d{0,9})\s*:\s*(\d{0,9}))\s*")
Index = tuple[int, ...]
T = TypeVar("T")


def whole_name(name: str) -> str:
    """The array that an element belongs to."""
    return match[1] if (match := ELEMENT.fullmatch(name)) else name


def arrays_of(named: Iterable[tuple[str, T]]) -> dict[str, dict[Index, T]]:
    """The elements of each array, in the order of their indices."""
    found: dict[str, dict[Index, T]] = {}
    for name, thing in named:
        if match := ELEMENT.fullmatch(name):
            found.setdefault(match[1], {})[tuple(map(int, match[2].split(",")))] = thing
    return {name: {index: elements[index] for index in sorted(elements)} for name, elements in found.items()}


def elements_of(arrays: Mapping[str, dict[Index, T]], name: str) -> list[T] | None:
    """Of a whole array, or of a slice such as x[2:4] or m[1,:], both ends included. None if there is no such array."""
    if name in arrays:
        return list(arrays[name].values())
    match = SLICE.fullmatch(name)
    if not match or match[1] not in arrays:
        return None
    elements = arrays[match[1]]
    first, last = next(iter(elements)), next(reversed(elements))
    axes = [AXIS.fullmatch(text) for text in match[2].split(",")]
    if len(axes) == len(first):
        ranges = [
            range(int(axis[1] or axis[2] or low), int(axis[1] or axis[3] or high) + 1) if axis else range(0)
            for axis, low, high in zip(axes, first, last)
        ]
        if all(0 < len(span) <= len(elements) for span in ranges):
            indices = list(itertools.islice(itertools.product(*ranges), len(elements) + 1))
            if all(index in elements for index in indices):
                return [elements[index] for index in indices]
    ends = (f"{match[1]}[{','.join(map(str, index))}]" for index in (first, last))
    raise MisuseError(f"there is no {name}; the elements run from {' to '.join(ends)}")


def matlab_name(name: str) -> str:
    return re.sub(r"^(?![A-Za-z])", "x", re.sub(r"\W+", "_", name, flags=re.ASCII))[:56]
