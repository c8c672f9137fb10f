"""The two base classes of models."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, Self

from fmusmith.support.errors import MisuseError, suggest


class Scope(Protocol):
    """What stands behind `self` while a method runs: a trace, or the numbers of a running instance."""

    def read(self, name: str) -> Any: ...
    def write(self, name: str, value: Any) -> None: ...
    def keep(self, name: str) -> None: ...
    def der(self, state: Any, rate: Any) -> None: ...
    def require(self, condition: Any, message: str) -> None: ...
    def log(self, text: str, values: tuple[Any, ...], when: Any) -> None: ...


class Model:
    """A model whose methods are traced once, on symbols.

    Calling the class gives the same model with other options and defaults, `Motor(resistance=2.0)`, which can be
    built, simulated, or declared as a part of another model.
    """

    solver: ClassVar[Literal["auto", "explicit", "stiff"]] = "auto"
    max_step: ClassVar[float | None] = None
    files: ClassVar[Sequence[str]] = ()

    _scope: Scope
    _settings: dict[str, Any]
    _name: str

    def __init__(self, /, **settings: Any) -> None:
        vars(self)["_settings"] = settings

    def __init_subclass__(cls, **keywords: Any) -> None:
        """Each model in a list becomes a part, named as FMI names an element."""
        super().__init_subclass__(**keywords)
        for name, member in list(vars(cls).items()):
            replaced = next((vars(base)[name] for base in cls.__mro__[1:] if name in vars(base)), None)
            for part_name in replaced.part_names if isinstance(replaced, _PartList) else ():
                setattr(cls, part_name, None)
            # A tuple of one is a stray comma.
            is_list = isinstance(member, list) or (isinstance(member, tuple) and len(member) > 1)
            if is_list and member and all(isinstance(each, Model) for each in member):
                parts = {f"{name}[{number}]": type(each)(**each._settings) for number, each in enumerate(member, 1)}
                for part_name, part in parts.items():
                    part.__set_name__(cls, part_name)
                    setattr(cls, part_name, part)
                setattr(cls, name, _PartList(tuple(parts)))

    def equations(self) -> None:
        """States the derivatives and the outputs that hold at all times."""

    def initialize(self) -> None:
        """Computes start values from parameters and inputs."""

    def terminate(self) -> None:
        """Runs once when the importer ends the run."""

    @property
    def time(self) -> Any:
        """The model's time, in seconds."""
        return self._scope.read("time")

    def der(self, state: Any, rate: Any) -> None:
        """States the time derivative of a state, or of some of its elements."""
        self._scope.der(state, rate)

    def require(self, condition: Any, message: str) -> None:
        """Stops the run with `message` when the condition fails."""
        self._scope.require(condition, message)

    def log(self, text: str, *values: Any, when: Any = True) -> None:
        """Sends the text, followed by the numbers, to the importer's log. `when` is the `if` of traced methods."""
        self._scope.log(text, values, when)

    def __set_name__(self, owner: type, name: str) -> None:
        vars(self)["_name"] = name

    def __get__(self, whole: "Model | None", owner: type) -> Self:
        part: Self = self if whole is None else whole._scope.read(self._name)
        return part

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in vars(self).get("_settings", {}).items())
        return f"{type(self).__name__}({settings})"

    # Hidden from type checkers, which should go on reporting misspelt names themselves.
    if not TYPE_CHECKING:

        def __setattr__(self, name, value):
            if not hasattr(getattr(type(self), name, None), "__set__"):
                self._scope.keep(name)
            object.__setattr__(self, name, value)

        def __getattr__(self, name):
            if name == "_scope":
                raise MisuseError("variables have values only inside a model's methods; use fmusmith.simulate")
            raise AttributeError(undeclared(type(self), name))


@dataclass(frozen=True)
class _PartList:
    part_names: tuple[str, ...]

    def __get__(self, whole: Model | None, owner: type) -> Any:
        return self if whole is None else [getattr(whole, name) for name in self.part_names]


class Algorithm(Model):
    """A model whose methods are ordinary Python, with loops and branches. Only `equations` is still traced."""


def undeclared(cls: type, name: str) -> str:
    known = [member for member in dir(cls) if not member.startswith("_") and member not in dir(Model)]
    return f'{cls.__name__} declares no "{name}"; {suggest(name, [*known, "time", "der", "require", "log"])}'


def bind(cls: type[Model], scope: Scope) -> Model:
    """The `self` that the user's methods receive."""
    model = object.__new__(cls)
    vars(model)["_scope"] = scope
    return model
