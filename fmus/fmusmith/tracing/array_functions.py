"""The NumPy functions whose own code would branch on a signal or hand it to LAPACK."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fmusmith.support.errors import MisuseError
from fmusmith.tracing import elimination, measures
from fmusmith.tracing.operations import select, truth
from fmusmith.tracing.signals import (
    ARRAYS,
    FUNCTIONS,
    Signal,
    SignalArray,
    array_kind,
    as_signals,
    from_sx,
    holds_signals,
    matrix,
)
from fmusmith.tracing.tables import entries, interval

LARGEST = float(np.finfo(float).max)


def objects(value: Any) -> Any:
    return np.asarray(value, dtype=object)


def _signals(value: Any) -> Any:
    return objects(value).view(SignalArray)


def where(condition: Any, if_true: Any, if_false: Any) -> Any:
    return as_signals(np.frompyfunc(select, 3, 1)(objects(condition), objects(if_true), objects(if_false)))


def clip(x: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    a_min, a_max = a_min if min is None else min, a_max if max is None else max
    raised = x if a_min is None else np.maximum(_signals(x), a_min)
    return raised if a_max is None else np.minimum(_signals(raised), a_max)


def in_unit_of(values: Any, result: Any) -> Any:
    if not holds_signals(result):
        return result
    measure = measures.made_of(values) if holds_signals(values) else None
    mark = np.frompyfunc(lambda e: Signal(e.sx, e.kind, measure) if isinstance(e, Signal) else e, 1, 1)
    return as_signals(mark(objects(result)))


def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    xp, fp = objects(xp), objects(fp)
    if np.ndim(x):
        return objects([interp(element, xp, fp, left, right) for element in x])
    if len(xp) != len(fp) or len(xp) < 2:
        raise MisuseError(f"a table needs as many values as breakpoints, two at least, not {len(fp)} and {len(xp)}")
    i = interval(x, xp)
    (x0, x1), (y0, y1) = entries(xp, i, i + 1), entries(fp, i, i + 1)
    inside = y0 + (y1 - y0) * ((x - x0) / (x1 - x0))
    value = where(
        x < xp[0], fp[0] if left is None else left, where(x > xp[-1], fp[-1] if right is None else right, inside)
    )
    return in_unit_of(fp, where(np.all(_signals(xp[1:]) > xp[:-1]), value, math.nan))


def _square(a: Any) -> Any:
    if np.ndim(a) != 2 or len(a) != np.shape(a)[1]:
        raise MisuseError(f"expected a square matrix, not an array of shape {np.shape(a)}")
    return matrix(a)


def _solve(a: Any, b: Any) -> Any:
    b = objects(b)
    if len(b) != len(a):
        raise MisuseError(f"cannot solve {len(a)} equations for a right-hand side of {len(b)} rows")
    return from_sx(elimination.solve(_square(objects(a)), matrix(b.reshape(len(b), -1))), b.shape)


def _norm(x: Any, ord: Any = None, axis: int | None = None) -> Any:
    x = _signals(x)
    is_vector = x.ndim <= 1 or axis is not None
    if ord is None or ord == "fro" or (ord == 2 and is_vector):
        return in_unit_of(x, np.sqrt(np.sum(x * x, axis=axis)))
    if not is_vector:
        raise MisuseError("only the Frobenius norm of a matrix can be traced")
    if abs(ord) == math.inf:
        return (np.max if ord > 0 else np.min)(abs(x), axis=axis)
    return np.sum(abs(x) ** ord, axis=axis) ** (1 / ord) if ord else np.count_nonzero(x, axis=axis)


def _best_index(better: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def search(values: Any, axis: int | None = None) -> Any:
        if axis is not None and np.ndim(values) > 1:
            return objects([search(line, -1) for line in np.moveaxis(objects(values), axis, -1)])
        index, (best, *others) = 0, objects(values).ravel()
        for position, value in enumerate(others, 1):
            wins = better(value, best) | (np.isnan(value) & ~np.isnan(best))
            index, best = select(wins, position, index), select(wins, value, best)
        return index

    return search


def _full_like(like: Any, value: Any, dtype: Any = None) -> Any:
    return _astype(np.broadcast_to(objects(value), np.shape(like)), dtype or getattr(like, "kind", float))


def _reduction(ufunc: np.ufunc) -> Callable[..., Any]:
    def reduce(a: Any, axis: int | None = None, *, keepdims: bool = False, **_: Any) -> Any:
        conditions = _astype(a, bool)
        result = ufunc.reduce(np.ravel(conditions) if axis is None else conditions, axis or 0)
        return (
            _astype(np.expand_dims(result, tuple(range(np.ndim(a))) if axis is None else axis), bool)
            if keepdims
            else result
        )

    return reduce


def _dot(a: Any, b: Any) -> Any:
    product = as_signals(np.dot(objects(a), objects(b)))
    return product != 0 if array_kind((a, b)) is bool else product


def _diff(a: Any, *arguments: Any, **options: Any) -> Any:
    steps = as_signals(vars(np.diff)["__wrapped__"](_signals(a), *arguments, **options))
    return steps % 2 != 0 if array_kind(a) is bool else steps


def _nan_to_num(x: Any, *, nan: float = 0.0, posinf: float = LARGEST, neginf: float = -LARGEST) -> Any:
    return where(np.isfinite(x), x, where(np.isnan(x), nan, where(x > 0, posinf, neginf)))


def _mean(a: Any, axis: int | None = None) -> Any:
    return np.sum(a, axis=axis) / (np.size(a) if axis is None else np.shape(a)[axis])


def _cast(element: Any, dtype: Any) -> Any:
    if not isinstance(element, Signal):
        return np.asarray(element).astype(dtype).item()
    if dtype.kind == "b":
        return truth(element)
    if dtype.kind == "f":
        real = Signal(element.sx, float, element.measure)
        if dtype.itemsize >= 8:
            return real
        # Veltkamp's splitting rounds to the leading bits. The halves keep CasADi from cancelling it.
        spread = real * (2.0 ** (52 - np.finfo(dtype).nmant) + 1)
        return spread - (spread / 2 - real / 2) * 2
    whole = np.trunc(element) if element.kind is float else Signal(element.sx, int, element.measure)
    if element.kind is bool or dtype.itemsize >= 8:
        return whole
    lowest = int(np.iinfo(dtype).min)
    return (whole - lowest) % 2 ** (8 * dtype.itemsize) + lowest


def _of_type(elements: Any, dtype: Any) -> Any:
    if np.dtype(dtype).kind not in "biuf":
        raise MisuseError(f"signals cannot become {np.dtype(dtype)}; use float, int or bool")
    return objects(elements).view(ARRAYS[{"b": bool, "f": float}.get(np.dtype(dtype).kind, int)])


def _astype(x: Any, dtype: Any) -> Any:
    cast = np.frompyfunc(lambda element: _cast(element, np.dtype(dtype)), 1, 1)
    return as_signals(_of_type(cast(objects(_of_type(x, dtype))), dtype))


def _select(conditions: Any, choices: Any, default: Any = 0) -> Any:
    for condition, choice in zip(conditions[::-1], choices[::-1]):
        default = where(condition, choice, default)
    return default


def _cholesky(a: Any) -> Any:
    return from_sx(elimination.cholesky(_square(a)), np.shape(a))


FUNCTIONS.update(
    {
        np.where: where,
        np.clip: clip,
        np.interp: interp,
        np.round: lambda a, decimals=0: np.frompyfunc(lambda x: round(x, decimals), 1, 1)(objects(a)),
        np.all: _reduction(np.logical_and),
        np.any: _reduction(np.logical_or),
        np.mean: _mean,
        np.select: _select,
        np.count_nonzero: lambda a, axis=None: np.sum(_signals(a) != 0, axis=axis),
        np.linalg.cholesky: _cholesky,
        np.astype: _astype,
        np.argmin: _best_index(lambda a, b: a < b),
        np.argmax: _best_index(lambda a, b: a > b),
        np.full_like: _full_like,
        np.zeros_like: lambda like, dtype=None: _full_like(like, 0, dtype),
        np.empty_like: lambda like, dtype=None: _full_like(like, 0, dtype),
        np.ones_like: lambda like, dtype=None: _full_like(like, 1, dtype),
        np.dot: _dot,
        np.outer: lambda a, b: np.ravel(a)[:, None] * np.ravel(b),
        np.diff: _diff,
        np.nan_to_num: _nan_to_num,
        np.linalg.norm: _norm,
        np.linalg.solve: _solve,
        np.linalg.inv: lambda a: _solve(a, np.eye(len(a))),
        np.linalg.det: lambda a: Signal(elimination.determinant(_square(a))),
    }
)
