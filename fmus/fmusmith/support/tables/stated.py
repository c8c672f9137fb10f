"""Numbers that remember the column that they were read from, so that a variable can take them in its own unit.

Picking and arranging numbers keeps their columns. Arithmetic gives plain numbers, since it may be a conversion itself.
"""

from collections.abc import Callable, Sequence
from functools import cache, partialmethod
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from fmusmith.support.tables.headings import Heading

ARRANGING = {np.column_stack, np.stack, np.hstack, np.vstack, np.concatenate, np.append, np.delete, np.copy, np.tile}
KEEPING_UNIT = {np.max, np.min, np.mean, np.median, np.sort, np.unique, np.round}


class StatedNumber(np.float64):
    headings: Heading

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        return stated, (float(self), self.headings)

    def __deepcopy__(self, memo: Any) -> Any:
        return self


class StatedArray(np.ndarray[Any, np.dtype[np.float64]]):
    """`headings` has the array's shape, and None for a number that was not read from a file."""

    headings: NDArray[Any]

    def __array_finalize__(self, source: Any) -> None:
        self.headings = np.full(self.shape, None)

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        return stated, (np.asarray(self), self.headings)

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __getitem__(self, key: Any) -> Any:
        return stated(np.asarray(self)[key], self.headings[key])

    def __setitem__(self, key: Any, value: Any) -> None:
        np.asarray(self)[key], self.headings[key] = value, headings_of(value)[()]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        if "out" in keywords:
            for changed in keywords["out"]:
                if isinstance(changed, StatedArray):
                    changed.headings[...] = None
            keywords["out"] = _plain(keywords["out"])
        return getattr(ufunc, method)(*_plain(inputs), **keywords)

    def __array_function__(self, function: Callable[..., Any], types: Any, args: Any, keywords: Any) -> Any:
        if not set(types) <= {StatedArray, np.ndarray}:
            return NotImplemented  # Signals among the arguments know better.
        count = 2 if function is np.append else 1
        if function not in ARRANGING | KEEPING_UNIT or len(args) < count:
            return super().__array_function__(function, types, args, keywords)
        if function in KEEPING_UNIT:
            return self._summary(function, *args[1:], **keywords)
        arrays = [[*map(headings_of, a)] if isinstance(a, list | tuple) else headings_of(a) for a in args[:count]]
        headings = function(*arrays, *args[count:], **{key: keywords[key] for key in keywords.keys() - {"dtype"}})
        return stated(function(*_plain(args), **keywords), headings)

    def _arranged(self, method: str, *args: Any, **keywords: Any) -> Any:
        numbers, headings = (getattr(array, method)(*args, **keywords) for array in (np.asarray(self), self.headings))
        return stated(numbers, headings)

    def _summary(self, function: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
        result = function(np.asarray(self), *args, **keywords)
        is_one_column = len(set(self.headings.flat)) == 1 and not isinstance(result, tuple)
        return stated(result, np.full(np.shape(result), self.headings.flat[0])) if is_one_column else result

    def astype(self, *args: Any, **keywords: Any) -> Any:
        return stated(np.asarray(self).astype(*args, **keywords), self.headings.copy())

    def tolist(self) -> Any:
        return [element.tolist() if self.ndim > 1 else element for element in self]

    def __copy__(self, *memo: Any) -> Any:
        return self._arranged("copy")

    __deepcopy__ = __copy__

    @property
    def T(self) -> Any:
        return self._arranged("transpose")


for _name in ("copy", "transpose", "swapaxes", "reshape", "ravel", "flatten", "squeeze", "take", "repeat"):
    setattr(StatedArray, _name, partialmethod(StatedArray._arranged, _name))
for _name in ("max", "min", "mean", "round"):
    setattr(StatedArray, _name, partialmethod(StatedArray._summary, getattr(np, _name)))


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return tuple(map(_plain, value))
    return np.asarray(value) if isinstance(value, StatedArray) else value


def stated(numbers: Any, headings: Any) -> Any:
    """`headings` has the shape of `numbers`."""
    result: Any
    if np.asarray(numbers).dtype.kind != "f":
        return numbers
    if np.ndim(numbers):
        result = np.asarray(numbers).view(StatedArray)
        result.headings = headings
    else:
        result = StatedNumber(numbers)
        result.headings = np.asarray(headings, object)[()]
    return result


def is_stated(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(is_stated, value))
    return isinstance(value, StatedArray | StatedNumber)


def headings_of(value: Any) -> NDArray[Any]:
    """For each number in an array, or in nested lists."""
    if isinstance(value, list | tuple) and is_stated(value):
        return np.stack([headings_of(element) for element in value])
    return np.asarray(value.headings, object) if is_stated(value) else np.full(np.shape(value), None)


def converted(numbers: Any, units: Sequence[str], *, relative: bool = False) -> NDArray[np.float64]:
    """Plain numbers. `units` repeats over the elements, row by row; a `relative` quantity takes no offset."""
    if not is_stated(numbers) or not np.size(numbers):
        return np.asarray(numbers)
    line = cache(lambda heading, unit: heading.conversion(unit) if heading else (1.0, 0.0))
    pairs = zip(headings_of(numbers).flat, np.resize(units, np.size(numbers)).tolist())
    gains, offsets = np.array([line(*pair) for pair in pairs]).T.reshape(2, *np.shape(numbers))
    return np.asarray(gains * np.asarray(numbers) + (0.0 if relative else offsets))
