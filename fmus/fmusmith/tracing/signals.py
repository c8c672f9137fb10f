"""Symbols that behave like NumPy's numbers and arrays, and refuse what a trace cannot record."""

import enum
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NoReturn

import casadi as ca
import numpy as np

from fmusmith.language.variables import number_of
from fmusmith.support.errors import MisuseError

TRACING = ContextVar("tracing", default=False)
# Filled by `operations` and `array_functions`, which need the classes below.
UFUNCS: dict[Any, Callable[..., Any]] = {}
FUNCTIONS: dict[Any, Callable[..., Any]] = {}
CONDITIONS: set[Any] = set()
ON_CONDITIONS: dict[Any, Any] = {np.add: np.logical_or, np.multiply: np.logical_and}
KINDS = (bool, int, float)


def _operator(ufunc: np.ufunc, *, reflected: bool = False) -> Callable[..., Any]:
    def apply(self: "Signal", *others: Any) -> Any:
        operands = (*others, self) if reflected else (self, *others)
        if others and not isinstance(others[0], Signal | int | float | enum.Enum):
            is_array = isinstance(others[0], np.ndarray | np.generic | list | tuple)
            return _dispatch(self, ufunc, "__call__", *operands) if is_array else NotImplemented
        return UFUNCS[ufunc](*operands)

    return apply


def _dispatch(_: Any, ufunc: np.ufunc, method: str, /, *operands: Any, out: Any = None, **options: Any) -> Any:
    arrays = [np.asarray(operand, dtype=object) for operand in operands]
    is_operator = not any(array.ndim for array in arrays) and any(isinstance(each, np.generic) for each in operands)
    are_conditions = not is_operator and all(array_kind(each) is bool for each in operands)
    if are_conditions and method == "__call__":
        # NumPy adds conditions as `or`. With `+`, single ones count, as in Python.
        ufunc = ON_CONDITIONS.get(ufunc, ufunc)
    if ufunc is np.matmul:
        result = as_signals(np.matmul(*arrays)) != 0 if are_conditions else np.matmul(*arrays)
    elif ufunc in UFUNCS:
        if np.dtype(dtype := options.pop("dtype", None) or object) != object:
            arrays = [np.asarray(FUNCTIONS[np.astype](array, dtype), dtype=object) for array in arrays]
        elementwise = np.frompyfunc(_on_numbers_too(ufunc), ufunc.nin, 1, identity=ufunc.identity)
        result = getattr(elementwise, method)(*arrays, **options)
    else:
        raise MisuseError(f"numpy.{ufunc.__name__} cannot be traced; see fmusmith.math, or derive from Algorithm")
    if method == "__call__":
        result = _typed(result, operands, gives_conditions=ufunc in CONDITIONS)
    if out is None:
        return as_signals(result)
    if out[0].dtype != object:
        raise MisuseError("a NumPy array of numbers cannot take signals; create it with fmusmith.math.zeros")
    out[0][...] = result
    return out[0]


def _on_numbers_too(ufunc: np.ufunc) -> Callable[..., Any]:
    operation = UFUNCS[ufunc]

    def apply(*operands: Any) -> Any:
        if any(isinstance(operand, Signal) for operand in operands):
            return operation(*operands)
        if ufunc in (np.add, np.subtract, np.negative):
            operands = tuple(int(operand) if kind_of(operand) is bool else operand for operand in operands)
        return ufunc(*operands).item()

    return apply


def array_kind(value: Any) -> type:
    """The type that NumPy would give its elements. A signal's own kind says less, since floor() gives it int."""
    if isinstance(value, SignalArray):
        return value.kind
    if isinstance(value, np.ndarray):
        return {"b": bool, "i": int, "u": int}.get(value.dtype.kind, float)
    if isinstance(value, list | tuple):
        return max(map(array_kind, value), key=KINDS.index, default=float)
    return float if isinstance(value, Signal) and value.kind is int else kind_of(value)


def _typed(result: Any, operands: Any, *, gives_conditions: bool = False) -> Any:
    """An array that is made of conditions or integers stays one."""
    if not (isinstance(result, np.ndarray) and result.dtype == object and result.ndim):
        return result
    widest = bool if gives_conditions else array_kind(operands)
    is_kept = widest is not float and all(kind_of(element) is widest for element in np.asarray(result).flat)
    return result.view(ARRAYS[widest]) if is_kept else result


def _function(_: Any, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
    if function not in FUNCTIONS and function.__module__ == "numpy.linalg" and function is not np.linalg.matrix_power:
        raise MisuseError(
            f"numpy.linalg.{function.__name__} cannot be traced; use solve, or the Python back end's Algorithm"
        )
    result = FUNCTIONS.get(function, function._implementation)(*args, **kwargs)
    return as_signals(_typed(result, args[1:] if function is np.where else args[:1]))


class Signal:
    """A scalar that is not known until the model runs. `kind` is bool, int or float.

    Only in a model with parts, `measure` tells the units of the variables that it was made from.
    """

    __slots__ = ("kind", "measure", "sx")
    __array_ufunc__ = _dispatch
    __array_function__ = _function
    shape, ndim, size = (), 0, 1

    def __init__(self, sx: Any, kind: type = float, measure: Any = None) -> None:
        self.sx = sx
        self.kind = kind
        self.measure = measure

    __add__, __radd__ = _operator(np.add), _operator(np.add, reflected=True)
    __sub__, __rsub__ = _operator(np.subtract), _operator(np.subtract, reflected=True)
    __mul__, __rmul__ = _operator(np.multiply), _operator(np.multiply, reflected=True)
    __truediv__, __rtruediv__ = _operator(np.divide), _operator(np.divide, reflected=True)
    __floordiv__, __rfloordiv__ = _operator(np.floor_divide), _operator(np.floor_divide, reflected=True)
    __mod__, __rmod__ = _operator(np.remainder), _operator(np.remainder, reflected=True)
    __pow__, __rpow__ = _operator(np.power), _operator(np.power, reflected=True)
    __and__ = __rand__ = _operator(np.bitwise_and)
    __or__ = __ror__ = _operator(np.bitwise_or)
    __xor__ = __rxor__ = _operator(np.bitwise_xor)
    __neg__, __pos__, __abs__ = _operator(np.negative), _operator(np.positive), _operator(np.absolute)
    __invert__, __floor__, __ceil__ = _operator(np.invert), _operator(np.floor), _operator(np.ceil)
    __lt__, __le__ = _operator(np.less), _operator(np.less_equal)
    __gt__, __ge__ = _operator(np.greater), _operator(np.greater_equal)
    __eq__, __ne__ = _operator(np.equal), _operator(np.not_equal)

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __round__(self, digits: int = 0) -> Any:
        return np.rint(self * 10.0**digits) / 10.0**digits if digits else np.rint(self)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        """NumPy applies `sin` to a plain array of objects by calling each element's `sin`."""
        ufunc = getattr(np, name, None) if not name.startswith("_") else None
        if ufunc not in UFUNCS:
            raise AttributeError(f'a signal has no "{name}"')
        return lambda *others: UFUNCS[ufunc](self, *others)

    def astype(self, dtype: Any) -> Any:
        return FUNCTIONS[np.astype](self, dtype)

    def __bool__(self) -> bool:
        # A number that was assigned to a variable is read back as a constant signal, if it has to carry a unit.
        if ca.SX(self.sx).is_constant():
            return bool(float(self.sx))
        raise MisuseError(
            "`if` on a signal cannot be traced; use where(condition, a, b), or derive from Algorithm "
            "(likewise & | ~ for and, or, not, and minimum and maximum for min and max)"
        )

    def __float__(self) -> float:
        if ca.SX(self.sx).is_constant():
            return float(self.sx)
        raise MisuseError(
            "a signal is not a number yet, so float(), Python's math module and arrays of numbers cannot take it; "
            "use the functions of fmusmith.math, and its zeros() for an array to fill"
        )

    def __hash__(self) -> NoReturn:
        raise MisuseError("a signal cannot be a key of a dict or a set; use where(signal == key, a, b)")

    def __int__(self) -> NoReturn:
        raise MisuseError("int() of a signal cannot be traced; use floor or round from fmusmith.math")

    def __index__(self) -> NoReturn:
        raise MisuseError(SIGNAL_AS_INDEX)

    def __format__(self, spec: str) -> NoReturn:
        raise MisuseError('a signal cannot be formatted into text; pass it after the text: self.log("x =", self.x)')

    def __repr__(self) -> str:
        return f"Signal({self.sx})"


SIGNAL_AS_INDEX = (
    "a signal cannot be an index or a loop count in a traced model; use where or interp, an Option for a size, "
    "or derive from Algorithm"
)


def _checked(key: Any) -> Any:
    if any(isinstance(part, Signal | SignalArray) for part in (key if isinstance(key, tuple) else (key,))):
        raise MisuseError(SIGNAL_AS_INDEX)
    return key


class SignalArray(np.ndarray[Any, Any]):
    """An array whose elements are signals or numbers."""

    __array_ufunc__: Any = _dispatch
    __array_function__: Any = _function
    kind: type = float
    # On the array of a variable: checks and converts each element that is stored in it, or in a view of it.
    admit: Callable[[Any], Any] | None = None
    _coerce: Any = None

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(_checked(key))

    def clip(self, min: Any = None, max: Any = None, *_: Any, **__: Any) -> Any:
        return np.clip(self, min, max)

    def argmin(self, axis: Any = None, *_: Any, **__: Any) -> Any:
        return np.argmin(self, axis)

    def argmax(self, axis: Any = None, *_: Any, **__: Any) -> Any:
        return np.argmax(self, axis)

    def astype(self, dtype: Any, *_: Any, **__: Any) -> Any:
        return self.copy() if np.dtype(dtype) == object else np.astype(self, dtype)

    def __setitem__(self, key: Any, value: Any) -> None:
        if admit := getattr(self if self.base is None else self.base, "admit", None) or self._coerce:
            value = np.frompyfunc(admit, 1, 1)(np.asarray(value, dtype=object))
        super().__setitem__(_checked(key), value)


class Conditions(SignalArray):
    kind = bool

    def dot(self, other: Any, *_: Any, **__: Any) -> Any:
        return np.dot(self, other)

    def _coerce(self, element: Any) -> Any:
        return element if kind_of(element) is bool else element != 0


class Integers(SignalArray):
    kind = int

    def _coerce(self, element: Any) -> Any:
        if is_real(element):
            raise MisuseError("NumPy would truncate a real in this array of integers; use astype(float), or floor()")
        return element * 1 if kind_of(element) is bool else element


ARRAYS: dict[type, type[SignalArray]] = {float: SignalArray, int: Integers, bool: Conditions}


def is_real(element: Any) -> bool:
    """Whether it may have a fraction."""
    return kind_of(element) is float and (isinstance(element, Signal) or bool(element % 1))


def as_signals(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype == object:
        if not value.ndim:
            return value.item()
        return value if isinstance(value, SignalArray) else value.view(SignalArray)
    return value


def holds_signals(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(holds_signals, value))
    return isinstance(value, Signal) or (isinstance(value, np.ndarray) and value.dtype == object)


def lift(value: Any) -> Any:
    """The value in a form on which NumPy's functions find the signals."""
    if isinstance(value, SignalArray) or not isinstance(value, list | tuple | np.ndarray):
        return value
    return as_signals(np.asarray(value, dtype=object)) if holds_signals(value) else np.asarray(value)


def kind_of(value: Any) -> type:
    if isinstance(value, Signal):
        return value.kind
    if isinstance(value, np.ndarray) and not value.ndim:
        return kind_of(value.item())
    if isinstance(value, bool | np.bool_):
        return bool
    return int if isinstance(value, int | np.integer | enum.Enum) else float


def sx_of(value: Any) -> Any:
    """One element, as CasADi takes it."""
    if isinstance(value, Signal):
        return value.sx
    if isinstance(value, np.ndarray) and not value.ndim:
        return sx_of(value.item())
    if isinstance(value, enum.Enum):
        return float(number_of(value))
    if not isinstance(value, int | float | np.number | np.bool_):
        raise MisuseError(f"expected a number or a signal, not {value!r}")
    return float(value)


def column(values: Any) -> Any:
    """The elements, row by row, as one CasADi column."""
    return ca.vertcat(ca.SX(0, 1), *map(sx_of, np.asarray(values, dtype=object).ravel()))


def matrix(values: Any) -> Any:
    """Structural zeros are kept, so that CasADi can exploit them."""
    rows, columns = np.shape(values)
    return ca.sparsify(ca.reshape(column(values), columns, rows).T)


def from_sx(sx: Any, shape: tuple[int, ...], kind: type = float) -> Any:
    elements = np.empty(sx.numel(), dtype=object)
    elements[:] = [Signal(element, kind) for element in ca.densify(sx.T).nonzeros()]
    return as_signals(elements.reshape(shape))
