"""The variables that a model class declares."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn, Self, overload

from fmusmith.support.errors import InputError, caller

if TYPE_CHECKING:
    from fmusmith.language.model import Model


NOT_A_VALUE = (
    "a declaration has no value in the class's body; compute a start value in initialize(), make a period a Parameter "
    "of its own, and give a size as an Option or as `lambda options: options.n + 1`"
)


class Declaration:
    """A class attribute whose value, inside a method, comes from whatever is running the model."""

    name = ""

    def __init__(self, default: Any, description: str) -> None:
        self.default = default
        self.description = description
        self.place = caller()

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    @overload
    def __get__(self, model: None, owner: type) -> Self: ...
    @overload
    def __get__(self, model: "Model", owner: type) -> Any: ...
    def __get__(self, model: "Model | None", owner: type) -> Any:
        return self if model is None else model._scope.read(self.name)

    def _refuse(self, *_: object) -> NoReturn:
        raise InputError(f"{caller()}: {NOT_A_VALUE}")

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = _refuse
    __pow__ = __neg__ = __index__ = _refuse

    def __set__(self, model: "Model", value: Any) -> None:
        model._scope.write(self.name, value)


class Option(Declaration):
    """A plain Python value that is fixed when the FMU is built, such as the size of an array."""

    def __init__(self, default: Any, description: str = "") -> None:
        super().__init__(default, description)


Length = int | Option | Callable[[Any], int]
Size = Length | tuple[Length, ...] | None
Unit = str | Option


class Quantity(Declaration):
    """A variable of the FMU. Its type follows from the default unless `type` is given."""

    min: float | None = None
    max: float | None = None
    nominal: float | None = None
    tunable = output = hidden = False
    columns: tuple[str, ...] = ()

    def __init__(
        self, default: Any, unit: Unit | tuple[Unit, ...], description: str, size: Size, type: type | None
    ) -> None:
        super().__init__(default, description)
        self.unit = unit
        self.size = size
        self.type = type


class Parameter(Quantity):
    """Set before a run; a tunable one also between steps. A matrix may name its columns, and give each a unit."""

    def __init__(
        self,
        default: Any,
        unit: Unit | tuple[Unit, ...] = "",
        description: str = "",
        *,
        min: float | None = None,
        max: float | None = None,
        tunable: bool = False,
        size: Size = None,
        type: type | None = None,
        columns: tuple[str, ...] = (),
    ) -> None:
        super().__init__(default, unit, description, size, type)
        self.min, self.max, self.tunable, self.columns = min, max, tunable, tuple(columns)


class Seed(Parameter):
    """A seed for `normal` and `uniform`. Left at -1, it is read as a number that follows from the instance's name."""

    def __init__(self, description: str = "Of the noise; -1 gives each instance and each part its own") -> None:
        super().__init__(-1, "", description, min=-1)


class Input(Quantity):
    """Set by the importer, and held during a step."""

    def __init__(
        self,
        default: Any = 0.0,
        unit: Unit = "",
        description: str = "",
        *,
        min: float | None = None,
        max: float | None = None,
        size: Size = None,
        type: type | None = None,
    ) -> None:
        super().__init__(default, unit, description, size, type)
        self.min, self.max = min, max


class Output(Quantity):
    """Assigned in `equations`, or in other methods, in which case it holds `start` until then."""

    output = True

    def __init__(
        self, unit: Unit = "", description: str = "", *, size: Size = None, type: type | None = None, start: Any = None
    ) -> None:
        super().__init__(start, unit, description, size, type)


class State(Quantity):
    """Continuous if `equations` gives it a derivative; otherwise memory that other methods assign."""

    def __init__(
        self,
        start: Any = 0.0,
        unit: Unit = "",
        description: str = "",
        *,
        output: bool = False,
        hidden: bool = False,
        nominal: float | None = None,
        size: Size = None,
        type: type | None = None,
    ) -> None:
        super().__init__(start, unit, description, size, type)
        self.output, self.hidden, self.nominal = output, hidden, nominal
