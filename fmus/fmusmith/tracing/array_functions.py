"""The NumPy functions whose own code would branch on a signal or hand it to LAPACK."""

import math
from collections.abc import Callable
from typing import Any

import casadi as ca
import numpy as np

from fmusmith.errors import MisuseError
from fmusmith.tracing.operations import select
from fmusmith.tracing.signals import FUNCTIONS, Signal, SignalArray, as_signals, from_sx, kind_of, matrix
from fmusmith.tracing.tables import entries, interval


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
    return where(np.all(_signals(xp[1:]) > xp[:-1]), value, math.nan)


def _square(a: Any) -> Any:
    if np.ndim(a) != 2 or len(a) != np.shape(a)[1]:
        raise MisuseError(f"expected a square matrix, not an array of shape {np.shape(a)}")
    return matrix(a)


def _solve(a: Any, b: Any) -> Any:
    b = objects(b)
    if len(b) != len(a):
        raise MisuseError(f"cannot solve {len(a)} equations for a right-hand side of {len(b)} rows")
    square = _square(objects(a))
    if ca.sprank(square.sparsity()) < len(a):
        raise MisuseError("this matrix is singular whatever the signals are; check it for a row or column of zeros")
    return from_sx(ca.solve(square, ca.densify(matrix(b.reshape(len(b), -1)))), b.shape)


def _norm(x: Any, ord: Any = None, axis: int | None = None) -> Any:
    x = _signals(x)
    is_vector = x.ndim <= 1 or axis is not None
    if ord is None or ord == "fro" or (ord == 2 and is_vector):
        return np.sqrt(np.sum(x * x, axis=axis))
    if not is_vector:
        raise MisuseError("only the Frobenius norm of a matrix can be traced")
    return np.max(abs(x), axis=axis) if ord == math.inf else np.sum(abs(x) ** ord, axis=axis) ** (1 / ord)


def _best_index(better: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def search(values: Any, axis: int | None = None) -> Any:
        if axis is not None and np.ndim(values) > 1:
            return objects([search(line, -1) for line in np.moveaxis(objects(values), axis, -1)])
        index, (best, *others) = 0, objects(values).ravel()
        for position, value in enumerate(others, 1):
            index, best = select(better(value, best), position, index), select(better(value, best), value, best)
        return index

    return search


def _filled(value: float) -> Callable[..., Any]:
    return lambda like, dtype=None: np.full(np.shape(like), value, dtype=object)


def _reduction(ufunc: np.ufunc) -> Callable[..., Any]:
    return lambda a, axis=None, **options: ufunc.reduce(_signals(a).ravel() if axis is None else _signals(a), axis or 0)


def _mean(a: Any, axis: int | None = None) -> Any:
    return np.sum(a, axis=axis) / (np.size(a) if axis is None else np.shape(a)[axis])


def _astype(x: Any, dtype: Any) -> Any:
    whole = np.issubdtype(dtype, np.integer)
    convert = np.frompyfunc(lambda e: np.trunc(e) if whole and kind_of(e) is float else e * (1 if whole else 1.0), 1, 1)
    return convert(objects(x))


def _select(conditions: Any, choices: Any, default: Any = 0) -> Any:
    for condition, choice in zip(conditions[::-1], choices[::-1]):
        default = where(condition, choice, default)
    return default


def _cholesky(a: Any) -> Any:
    return from_sx(ca.chol(ca.densify(_square(a))).T, np.shape(a))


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
        np.zeros_like: _filled(0.0),
        np.empty_like: _filled(0.0),
        np.ones_like: _filled(1.0),
        np.linalg.norm: _norm,
        np.linalg.solve: _solve,
        np.linalg.inv: lambda a: _solve(a, np.eye(len(a))),
        np.linalg.det: lambda a: Signal(ca.det(_square(a))),
    }
)
