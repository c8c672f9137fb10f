"""What stands behind `self` when the interpreter runs an Algorithm."""

import enum
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np

from fmusmith.language.model import bind, undeclared
from fmusmith.language.reach import reach
from fmusmith.language.variables import DTYPES, decode_text, number_of, numbers_of, shape_words
from fmusmith.program import AlgorithmPart, StoredVariable
from fmusmith.stepping.subset import Numbers
from fmusmith.support.errors import MisuseError, SimulationError, explain, is_users, place_of


class _Unmet(Exception):
    """A `require` that failed; its message needs no place."""


class _WholeDivision:
    """NumPy would quietly give 0."""

    @staticmethod
    def write(warning: str) -> None:
        if "floor_divide" in warning or "remainder" in warning:
            raise ZeroDivisionError("integer division by zero")


def _check_whole(variable: StoredVariable, value: Any) -> None:
    numbers = np.asarray(value)
    if numbers.dtype.kind != "f":
        return
    if variable.kind == "Boolean" and np.any((numbers != 0) & (numbers != 1)):
        raise MisuseError(f"{variable.name} is a Boolean; assign it a condition, such as x > 0")
    if np.any(numbers % 1):
        raise MisuseError(f"{variable.name} is an integer but the value is real; declare it with 0.0, or use int()")


class _WholeArray(np.ndarray[Any, Any]):
    """The array of a variable that is not real. NumPy would truncate what is stored in it, or in a view of it."""

    variable: StoredVariable | None = None

    def _check(self, value: Any) -> None:
        if variable := self.variable or getattr(self.base, "variable", None):
            _check_whole(variable, value)

    def __setitem__(self, key: Any, value: Any) -> None:
        self._check(value)
        super().__setitem__(key, value)

    def fill(self, value: Any) -> None:
        self._check(value)
        super().fill(value)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """What is computed from it is a plain array or number."""
        return array[()] if return_scalar else array


class AlgorithmScope:
    """Values leave the block when first read and return to it when the method ends.

    An assignment therefore rebinds the name, as it does everywhere in Python: `old = self.x; self.x = new` keeps `old`.
    """

    def __init__(self, part: AlgorithmPart, block: Numbers, log: Callable[[str, Any], None]) -> None:
        self.part = part
        self.block = block
        self.send_log = log
        self.model = bind(part.cls, self)
        self.values: dict[str, Any] = {}
        self.method = ""
        self.functions: dict[str, list[FunctionType]] = {}

    @property
    def objects(self) -> dict[str, Any]:
        """The undeclared attributes that `initialize` created."""
        return {name: value for name, value in vars(self.model).items() if name != "_scope"}

    def run(self, method: str, time: float, *arguments: float) -> None:
        # Only a model with an Algorithm needs the library behind it.
        from fmusmith.python.counting import counting

        if method not in self.functions:
            reached = reach(self.part.cls, getattr(self.part.cls, method)).functions
            self.functions[method] = [function for function in reached if is_users(function.__code__.co_filename)]
        self.method = method
        self.values = {"time": np.float64(time), **self.part.options}
        try:
            with np.errstate(divide="log", call=_WholeDivision), counting(self.functions[method]):
                getattr(self.model, method)(*map(np.float64, arguments))
        except _Unmet as error:
            raise SimulationError(str(error)) from None
        except Exception as error:
            raise SimulationError(explain(error, place_of(getattr(self.part.cls, method).__code__))) from error
        for name, value in self.values.items():
            if (variable := self.part.variables.get(name)) and variable.is_assignable:
                self._slots(variable)[:] = number_of(value) if isinstance(value, enum.Enum) else np.ravel(value)

    def _slots(self, variable: StoredVariable) -> Any:
        slots = self.block[variable.slots.start : variable.slots.stop]
        return slots.view(DTYPES[variable.kind])[: variable.size] if variable.storage == "private" else slots

    def _typed(self, name: str, numbers: Any) -> Any:
        variable = self.part.variables[name]
        if variable.shape:
            typed = numbers.astype(DTYPES[variable.kind], copy=False).reshape(variable.shape)
            if variable.kind != "Real" and variable.is_assignable:
                typed = typed.view(_WholeArray)
                typed.variable = variable
            typed.flags.writeable = variable.is_assignable
            return typed
        if name in self.part.enumerations:
            return {number_of(member): member for member in self.part.enumerations[name]}[int(numbers[0])]
        # NumPy's scalars divide, overflow and negate a condition as compiled code does.
        return DTYPES[variable.kind](numbers[0])

    def read(self, name: str) -> Any:
        if name not in self.values:
            if name not in self.part.variables:
                raise MisuseError(f"only equations() can reach the part {name}; pass values through a variable")
            variable = self.part.variables[name]
            slots = self._slots(variable)
            self.values[name] = decode_text(slots) if variable.kind == "String" else self._typed(name, slots)
        return self.values[name]

    def write(self, name: str, value: Any) -> None:
        variable = self.part.variables.get(name)
        if variable is None or not variable.is_assignable:
            raise MisuseError(f"{name} is not this method's to assign; declare a State or an Output instead")
        numbers = numbers_of(value, variable.enumeration, is_array=False)
        if numbers.ndim and numbers.shape != variable.shape:
            raise MisuseError(
                f"{name} has {shape_words(variable.shape)}, but the value has {shape_words(numbers.shape)}"
            )
        if variable.kind != "Real":
            _check_whole(variable, value)
        self.values[name] = self._typed(name, np.broadcast_to(numbers, variable.shape).flatten())

    def keep(self, name: str) -> None:
        if self.method != "initialize" and name not in self.objects:
            raise MisuseError(f"{undeclared(self.part.cls, name)} (create objects of your own in initialize)")

    def der(self, state: Any, rate: Any) -> None:
        raise MisuseError("self.der belongs in equations(); here, assign the state's new value")

    def require(self, condition: Any, message: str) -> None:
        if not np.all(condition):
            raise _Unmet(message)

    def log(self, text: str, values: tuple[Any, ...], when: Any) -> None:
        if when:
            self.send_log(text, [number for value in values for number in numbers_of(value, is_array=False).ravel()])
