"""What compiled code calls in place of the functions that need BLAS or that ask Python about types."""

from collections.abc import Callable
from typing import Any, NoReturn

import numba
import numpy as np
from numba.core import cgutils, errors, types
from numba.extending import intrinsic, overload

from fmusmith.math import arrays, elementary, lookup, quantities
from fmusmith.native.compiled.lowering import REFUSAL
from fmusmith.tracing import signals
from fmusmith.tracing.array_functions import in_unit_of

OPTIONS = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
Function = Callable[..., Any]
compiled: Callable[[Function], Function] = numba.njit(**OPTIONS)


def refuse(cause: str) -> NoReturn:
    raise errors.TypingError(REFUSAL + cause)


def by_types(choose: Function) -> Function:
    """A compiled function whose body `choose` picks from the types of its arguments."""

    def stand_in(*arguments: Any) -> Any:
        raise NotImplementedError

    stand_in.__name__ = choose.__name__
    overload(stand_in, jit_options={"error_model": "numpy"}, strict=False)(choose)
    return stand_in


def _is_sequence(kind: Any) -> bool:
    return isinstance(kind, types.List | types.BaseTuple)


def _holds(kind: Any, *elements: Any) -> bool:
    return isinstance(getattr(kind, "dtype", kind), elements)


def _is_left_out(kind: Any) -> bool:
    return kind is None or isinstance(kind, types.Omitted | types.NoneType)


@by_types
def array(values: Any) -> Function:
    def of_rows(values: Any) -> Any:
        result = np.empty((len(values),) + values[0].shape)
        for index, row in enumerate(values):
            result[index] = row
        return result

    if isinstance(values, types.Array):
        return lambda values: values.astype(np.float64)
    if isinstance(getattr(values, "dtype", None), types.Array):
        return of_rows
    return lambda values: np.array(values, dtype=np.float64)


@by_types
def lift(value: Any) -> Function:
    return (lambda value: np.array(value)) if _is_sequence(value) else (lambda value: value)


@by_types
def _flat(piece: Any) -> Function:
    if isinstance(piece, types.Number | types.Boolean):
        return lambda piece: np.full(1, 1.0 * piece)
    return lambda piece: array(piece).ravel()


@by_types
def concatenate(pieces: Any) -> Function:
    def of_list(pieces: Any) -> Any:
        result = np.empty(0)
        for piece in pieces:
            result = np.concatenate((result, _flat(piece)))
        return result

    if not isinstance(pieces, types.BaseTuple):
        return of_list
    if len(pieces) == 1:
        return lambda pieces: _flat(pieces[0])
    return lambda pieces: np.concatenate((_flat(pieces[0]), concatenate(pieces[1:])))


@by_types
def where(condition: Any, if_true: Any = None, if_false: Any = None) -> Function:
    if _is_left_out(if_true):
        return lambda condition, if_true=None, if_false=None: np.nonzero(condition)
    if any(isinstance(kind, types.Array) or _is_sequence(kind) for kind in (condition, if_true, if_false)):
        return lambda condition, if_true=None, if_false=None: np.where(condition, lift(if_true), lift(if_false))
    return lambda condition, if_true=None, if_false=None: if_true if condition else if_false


@compiled
def _product(a: Any, b: Any) -> Any:
    if a.shape[1] != b.shape[0]:
        raise ValueError("the sizes in a matrix product do not agree")
    result = np.empty((a.shape[0], b.shape[1]))
    for row in range(a.shape[0]):
        for column in range(b.shape[1]):
            total = 0.0
            for inner in range(a.shape[1]):
                total += a[row, inner] * b[inner, column]
            result[row, column] = total
    return result


@by_types
def matmul(a: Any, b: Any) -> Function:
    if _holds(a, types.Boolean) and _holds(b, types.Boolean):
        return lambda a, b: _real_matmul(a, b) != 0
    if _holds(a, types.Integer, types.Boolean) and _holds(b, types.Integer, types.Boolean):
        return lambda a, b: _whole(_real_matmul(a, b))
    return lambda a, b: _real_matmul(a, b)


@by_types
def _whole(value: Any) -> Function:
    return (lambda value: value.astype(np.int64)) if isinstance(value, types.Array) else lambda value: int(value)


@by_types
def _real_matmul(a: Any, b: Any) -> Function:
    if _is_sequence(a) or _is_sequence(b):
        return lambda a, b: _real_matmul(array(a), array(b))
    products: dict[tuple[int, int], Function] = {
        (2, 2): lambda a, b: _product(a, b),
        (2, 1): lambda a, b: _product(a, b[:, None]).reshape(len(a)),
        (1, 2): lambda a, b: _product(a[None, :], b).reshape(b.shape[1]),
        (1, 1): lambda a, b: _product(a[None, :], b[:, None])[0, 0],
    }
    return products.get((getattr(a, "ndim", 0), getattr(b, "ndim", 0))) or refuse("@ takes vectors and matrices")


@compiled
def _eliminate(matrix: Any, right: Any) -> float:
    """Gauss-Jordan with partial pivoting, in place; gives the determinant, and NaN if no pivot is left."""
    size = len(matrix)
    if matrix.shape[1] != size or len(right) != size:
        raise ValueError("a solve needs a square matrix and a right-hand side with as many rows")
    determinant = 1.0
    for column in range(size):
        best = column
        for row in range(column + 1, size):
            best = row if abs(matrix[row, column]) > abs(matrix[best, column]) else best
        pivot = matrix[best, column]
        if pivot == 0.0:
            return np.nan
        determinant *= pivot if best == column else -pivot
        for table in (matrix, right):
            for j in range(table.shape[1]):
                table[best, j], table[column, j] = table[column, j], table[best, j] / pivot
        for row in range(size):
            factor = matrix[row, column] if row != column else 0.0
            for table in (matrix, right):
                for j in range(table.shape[1]):
                    table[row, j] -= factor * table[column, j]
    return determinant


@compiled
def _reals(values: Any) -> Any:
    """A copy in row order, whatever the order of the original."""
    result = np.empty(values.shape)
    _copy(result.reshape(result.size), values)
    return result


@compiled
def _copy(flat: Any, values: Any) -> None:
    for index, value in enumerate(values.flat):
        flat[index] = value


@compiled
def solve(matrix: Any, right: Any) -> Any:
    result = _reals(lift(right))
    if np.isnan(_eliminate(_reals(lift(matrix)), result.reshape(len(result), result.size // len(result)))):
        raise ValueError("the matrix of a solve is singular")
    return result


@compiled
def inv(matrix: Any) -> Any:
    return solve(matrix, np.eye(len(matrix)))


@compiled
def det(matrix: Any) -> Any:
    determinant = _eliminate(_reals(lift(matrix)), np.empty((len(matrix), 0)))
    return 0.0 if np.isnan(determinant) and np.isfinite(lift(matrix)).all() else determinant


@by_types
def norm(values: Any, ord: Any = None, axis: Any = None) -> Function:
    def of_all(values: Any, ord: Any = None, axis: Any = None) -> Any:
        total = 0.0
        for value in lift(values).flat:
            total += value * value
        return np.sqrt(total)

    if not _is_left_out(ord):
        refuse("norm compiles without ord; for another norm, use abs with sum or max")
    return of_all if _is_left_out(axis) else lambda values, ord=None, axis=None: np.sqrt((lift(values) ** 2).sum(axis))


@intrinsic  # type: ignore[untyped-decorator]
def as_variable(typing_context: Any, values: Any) -> Any:
    """Marks the array of a variable in its `parent`, which views inherit and copies do not, and nothing else uses."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        marked = context.make_array(values)(context, builder, arguments[0])
        marked.parent = builder.inttoptr(cgutils.intp_t(1), marked.parent.type)
        context.nrt.incref(builder, values, arguments[0])
        return marked._getvalue()

    return values(values), generate


@intrinsic  # type: ignore[untyped-decorator]
def _is_variable(typing_context: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.is_not_null(builder, context.make_array(values)(context, builder, arguments[0]).parent)

    return types.boolean(values), generate


@by_types
def check_store(target: Any, value: Any) -> Function:
    """Before `target[...] = value`, which would truncate a real."""

    def of_integers(target: Any, value: Any) -> None:
        if _is_variable(target) and np.any(np.floor(lift(value)) != lift(value)):
            raise ValueError("an integer is assigned a real value; declare it with 0.0, or use int()")

    def of_booleans(target: Any, value: Any) -> None:
        if _is_variable(target) and np.any((lift(value) != 0) & (lift(value) != 1)):
            raise ValueError("a Boolean is assigned a real; assign it a condition, such as x > 0")

    kinds = value if isinstance(value, types.BaseTuple) else [value]
    is_real = any(_holds(kind, types.Float) for kind in kinds)
    if not (is_real and isinstance(target, types.Array) and _holds(target, types.Integer, types.Boolean)):
        return lambda target, value: None
    return of_integers if _holds(target, types.Integer) else of_booleans


@by_types
def assign(old: Any, value: Any) -> Function:
    """The value that `self.name = value` leaves: an array is copied, so that earlier references keep the old one."""

    def filled(old: Any, value: Any) -> Any:
        new = np.empty(old.shape, old.dtype)
        new.fill(value)
        return as_variable(new)

    def copied(old: Any, value: Any) -> Any:
        if value.shape != old.shape:
            raise ValueError("the value assigned to an array has another size")
        if value is old:
            return old
        new = np.empty(old.shape, old.dtype)
        _copy(new.reshape(new.size), value)
        return as_variable(new)

    def whole(old: Any, value: Any) -> Any:
        if value != np.floor(value):
            raise ValueError("an integer is assigned a real value; declare it with 0.0, or use int()")
        return int(value)

    if not isinstance(old, types.Array):
        if isinstance(value, types.Array):
            refuse("a single value is assigned an array; index it, or declare the variable with size=")
        if isinstance(value, types.Float) and isinstance(old, types.Boolean):
            refuse("a Boolean is assigned a real; assign it a condition, such as x > 0")
        return whole if isinstance(value, types.Float) and isinstance(old, types.Integer) else lambda old, value: value
    if not old.mutable:
        refuse("a parameter or an input cannot be assigned; declare a State or an Output instead")
    if _is_sequence(value):
        return lambda old, value: assign(old, lift(value))
    if isinstance(getattr(value, "dtype", value), types.Float) and not isinstance(old.dtype, types.Float):
        refuse("an array of integers is assigned reals; declare it with 0.0, or use astype(np.int64)")
    if isinstance(value, types.Array) and value.ndim != old.ndim:
        refuse(f"an array with {old.ndim} axes is assigned one with {value.ndim}; reshape it")
    return copied if isinstance(value, types.Array) else filled


@compiled
def _extent(values: Any) -> Any:
    total = 0
    for axis in range(values.ndim):
        total += abs(values.strides[axis]) * values.shape[axis]
    return total


@by_types
def unaliased(target: Any, value: Any) -> Function:
    """The right side of `target += value`. NumPy copies one that overlaps the target; Numba does not."""

    def apart(target: Any, value: Any) -> Any:
        distance = abs(np.int64(target.ctypes.data) - np.int64(value.ctypes.data))
        return value.copy() if distance <= _extent(target) + _extent(value) else value

    if isinstance(target, types.Array) and _holds(target, types.Integer, types.Boolean) and _holds(value, types.Float):
        refuse("an array of integers cannot take reals in place; declare it with 0.0, or use astype(np.int64)")
    is_pair = isinstance(target, types.Array) and isinstance(value, types.Array) and value.mutable
    return apart if is_pair else lambda target, value: value


@by_types
def check_power(base: Any, exponent: Any) -> Function:
    def of_integers(base: Any, exponent: Any) -> None:
        if exponent < 0:
            raise ValueError("an integer has no negative power; write the base as a real, as in 2.0 ** n")

    are_integers = isinstance(base, types.Integer) and isinstance(exponent, types.Integer)
    return of_integers if are_integers else lambda base, exponent: None


@by_types
def real_rows(rows: Any) -> Function:
    if len(rows) == 1:
        return lambda rows: [[float(element) for element in rows[0]]]
    return lambda rows: real_rows(rows[:1]) + real_rows(rows[1:])


@by_types
def unified(rows: Any) -> Function:
    """A list of lists from a tuple of them. Numba cannot put a row of integers beside a row of reals."""
    kinds = {types.unliteral(row.dtype) for row in rows}
    return (lambda rows: list(rows)) if len(kinds) == 1 else lambda rows: real_rows(rows)


@by_types
def hstack(pieces: Any) -> Function:
    are_arrays = isinstance(pieces, types.BaseTuple) and all(isinstance(piece, types.Array) for piece in pieces)
    return (lambda pieces: np.hstack(pieces)) if are_arrays else lambda pieces: concatenate(pieces)


@by_types
def absolute(value: Any) -> Function:
    return (lambda value: np.abs(value)) if isinstance(value, types.Array) else lambda value: abs(value)


@by_types
def fmod(a: Any, b: Any) -> Function:
    """Numba's own takes integers for unsigned."""
    if _holds(a, types.Integer) and _holds(b, types.Integer):
        return lambda a, b: np.sign(a) * (np.abs(a) % np.abs(b))
    return lambda a, b: np.fmod(a, b)


@compiled
def diag(values: Any, k: int = 0) -> Any:
    return np.diag(lift(values), k)


# These take their pieces as a list in Python, and as a tuple in Numba.
JOINERS = (arrays.concatenate, np.concatenate, np.hstack, np.vstack, np.stack, np.column_stack)
TWINS: list[tuple[Any, Any]] = [
    (signals.lift, lift),
    (arrays.array, array),
    (arrays.stack, array),
    (arrays.concatenate, concatenate),
    (elementary.where, where),
    (lookup.interp, lookup.interp_numbers),
    (lookup.interval, lookup.interval_of_number),
    (lookup.neighbours, lookup.neighbours_of_number),
    (quantities.with_unit, compiled(lambda value, unit: value)),
    (in_unit_of, compiled(lambda values, result: result)),
    (np.where, where),
    (abs, absolute),
    (np.fmod, fmod),
    (np.hstack, hstack),
    (np.diag, diag),
    (np.clip, elementary.clip),
    (np.dot, matmul),
    (np.matmul, matmul),
    (np.linalg.solve, solve),
    (np.linalg.inv, inv),
    (np.linalg.det, det),
    (np.linalg.norm, norm),
]
