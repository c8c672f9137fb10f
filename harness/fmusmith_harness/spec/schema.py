"""What a scenario can say, in a file or in Python."""

import keyword
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    ValidationError,
    WrapValidator,
    field_validator,
    model_validator,
)

from fmusmith.support.documents import Original
from fmusmith_harness import plugins

MOST_COMPONENTS = 2000
MOST_PARAMETERS = 2000
DEEPEST_NAME = 32
Positive = Annotated[float, Field(gt=0)]


def _dotted(*leaf_keys: str) -> BeforeValidator:
    """TOML reads an unquoted `plant.mass = 1` as nested tables; both spellings mean the same here."""

    def leaves(table: dict[Any, Any], path: tuple[Any, ...]) -> Iterator[tuple[Any, Any]]:
        if len(path) >= DEEPEST_NAME:
            raise ValueError(f"a name has more than {DEEPEST_NAME} parts; put it in quotes")
        for key, value in table.items():
            if isinstance(value, dict) and value and value.keys().isdisjoint(leaf_keys):
                yield from leaves(value, (*path, key))
            else:
                yield ".".join(map(str, (*path, key))), value

    def flatten(table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        flat: dict[str, Any] = {}
        for name, value in leaves(table, ()):
            if name in flat:
                raise ValueError(f'"{name}" is given twice, with quotes and without; keep one')
            flat[name] = value
        return flat

    return BeforeValidator(flatten)


def is_table(value: Any) -> bool:
    """Whether a value names a file of numbers."""
    return isinstance(value, Path) or (isinstance(value, str) and value.lower().endswith((".csv", ".txt", ".tsv")))


class TypedPath(str):
    """An absolute path that remembers how it was typed on the command line, which is how tables show it."""

    typed: str


def located(folder: Path, name: str | Path) -> Path:
    """A path that was typed on Windows holds elsewhere too."""
    return folder / str(name).replace("\\", "/")


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else [] if value is None else value


Settings = Annotated[dict[str, Any], _dotted()]
Names = Annotated[list[str], BeforeValidator(_listed)]
Backend = Annotated[Literal["native", "python"], BeforeValidator(_lower)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, populate_by_name=True, defer_build=True)


class Reference(Section):
    """A formula over the scenario's parameters, with the unit of its result. `instead` is a value that replaces it."""

    formula: str = Field(alias="from")
    unit: str | None = None
    instead: Any = None


class Quantity(Section):
    """A parameter of the scenario that states its unit, or that is text."""

    value: Any
    unit: str | None = None


def read_definition(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return Reference.model_validate(value) if "from" in value else Quantity.model_validate(value)


def _reference(value: Any) -> Any:
    return Reference.model_validate(value) if isinstance(value, dict) and "from" in value else value


# A value may be a Reference.
ComponentSettings = Annotated[dict[str, Annotated[Any, BeforeValidator(_reference)]], _dotted("from")]


class Component(Section):
    """`model` is a class, "file.py:Class", "package.module:Class" or the path of an FMU."""

    model: Any
    parameters: ComponentSettings = {}
    options: ComponentSettings = {}
    step: Positive | None = None
    instant: bool | None = None
    backend: Backend | None = None
    logging: bool = False


class Connection(Section):
    """input = gain * output + offset, once the output is in the input's unit."""

    source: str = Field(alias="from")
    gain: float = 1.0
    offset: float = 0.0
    convert: bool = True


class Feed(Section):
    """An input from a CSV `file`, or from `data` in Python; an array takes one column for each element."""

    file: Path | None = None
    # An array, a pair of times and values, a DataFrame or a function of time.
    data: Any = Field(default=None, exclude=True)
    column: Names = []
    time: str | None = None
    interpolate: bool = False
    unit: str | None = None
    gain: float = 1.0
    offset: float = 0.0

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.file is None) == (self.data is None):
            raise ValueError('give it "file" or, in Python, "data", and not both')
        return self


class Change(Section):
    time: float
    set: Settings


Measure = Literal["all", "rms", "mean", "final", "settling_time", "overshoot", "always", "eventually"]


def _bound(value: Any, validate: Callable[[Any], Any]) -> Any:
    try:
        return validate(value["from"] if isinstance(value, dict) and value.keys() == {"from"} else value)
    except ValidationError:
        raise ValueError("it should be a finite number, or a formula in quotes") from None


Bound = Annotated[float | str, WrapValidator(_bound)]
BOUNDS = ("after", "before", "min", "max", "target", "band")


class Check(Section):
    """Bounds on a measure of an expression, between the times `after` and `before`."""

    name: str = ""
    expression: str
    measure: Annotated[Measure, BeforeValidator(_lower)] | None = None
    after: Bound | None = None
    before: Bound | None = None
    min: Bound | None = None
    max: Bound | None = None
    target: Bound | None = None
    band: Bound | None = None
    reference: Path | None = None
    column: str | None = None

    @property
    def formulas(self) -> dict[str, str]:
        """The bounds that follow the scenario's parameters."""
        return {key: bound for key in BOUNDS if isinstance(bound := getattr(self, key), str)}

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if (self.measure in ("settling_time", "overshoot")) != (self.target is not None):
            raise ValueError('`target`, the value to reach, goes with measure = "settling_time" or "overshoot"')
        if isinstance(self.band, float) and self.band <= 0:
            raise ValueError("`band` must be greater than 0")
        if self.band and self.measure != "settling_time":
            raise ValueError('`band` goes with measure = "settling_time"')
        if self.measure in ("always", "eventually") and (self.min, self.max) != (None, None):
            raise ValueError(f'measure = "{self.measure}" takes a condition, such as "plant.x < 1", and no bounds')
        if isinstance(self.after, float) and isinstance(self.before, float) and self.after > self.before:
            raise ValueError("`after` is later than `before`; swap them")
        if isinstance(self.min, float) and isinstance(self.max, float) and self.min > self.max:
            raise ValueError("`min` is above `max`; swap them")
        if self.column and not self.reference:
            raise ValueError("`column` goes with a `reference` file")
        self.name = self.name or self.expression
        return self


class NumericCheck(Check):
    """A check whose formulas have been worked out."""

    after: float | None = None
    before: float | None = None
    min: float | None = None
    max: float | None = None
    target: float | None = None
    band: float | None = None


class Plot(Section):
    """Expressions against time, or against `x`: one expression for all, or one for each."""

    title: str = ""
    signals: Names = Field(min_length=1)
    across: Names = Field(default=[], alias="x")
    unit: str | None = None

    @model_validator(mode="after")
    def _is_paired(self) -> Self:
        if len(self.across) not in (0, 1, len(self.signals)):
            raise ValueError("give one `x`, or one for each of `signals`")
        return self


class Record(Section):
    """`signals` may use * for any text; without it, every output is recorded."""

    signals: Names | None = None
    interval: Positive | None = None


class Distribution(Section):
    uniform: tuple[float, float] | None = None
    loguniform: tuple[Positive, Positive] | None = None
    normal: tuple[float, Positive] | None = None
    integers: tuple[int, int] | None = None
    choice: Annotated[list[Any], Field(min_length=1)] | None = None

    @model_validator(mode="after")
    def _is_one(self) -> Self:
        if len(self.model_dump(exclude_none=True)) != 1:
            raise ValueError("give exactly one of uniform, loguniform, normal, integers and choice")
        if (ends := self.uniform or self.loguniform or self.integers) and ends[0] > ends[1]:
            raise ValueError("give the lower end first")
        if ends and max(abs(ends[0]), abs(ends[1])) > (2**32 if self.integers else 1e300):
            raise ValueError("the ends are too large; bring them closer to 0")
        return self


class Sweep(Section):
    """Each listed case, at each point of the grid, `samples` times with new random values."""

    cases: list[Settings] = []
    grid: Annotated[dict[str, Annotated[list[Any], Field(min_length=1)]], _dotted()] = {}
    random: Annotated[dict[str, Distribution], _dotted(*Distribution.model_fields)] = {}
    samples: Annotated[int, Field(ge=1)] | None = None
    seed: Annotated[int, Field(ge=0)] = 0


def _component(value: Any) -> Any:
    return value if isinstance(value, dict | Component) else {"model": value}


def _feed(value: Any) -> Any:
    return value if isinstance(value, dict | Feed | str | Path | int | float) else {"data": value}


def _connection(value: Any) -> Any:
    return Connection.model_validate(value) if isinstance(value, dict) else value


class ScenarioSpec(Section):
    # The further keys are those of plug-ins. BaseScenario refuses any that is not.
    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Path | None] = Field(init=False)

    format: Literal[1] = 1
    description: str = ""
    start: float = 0.0
    stop: float
    step: Positive
    method: Annotated[Literal["ordered", "jacobi"], BeforeValidator(_lower)] = "ordered"
    tolerance: Positive | None = None
    timeout: Positive | None = None
    until: str | None = None
    backend: Backend = "native"
    # A value is a number, an array, a table's file, a formula, a Reference or a Quantity.
    parameters: dict[str, Annotated[Any, BeforeValidator(read_definition)]] = Field(
        default={}, max_length=MOST_PARAMETERS
    )
    components: dict[str, Annotated[Component, BeforeValidator(_component)]] = Field(
        min_length=1, max_length=MOST_COMPONENTS
    )
    # A value is the name of an output, a Connection, or a constant.
    connections: Annotated[
        dict[str, Annotated[Any, BeforeValidator(_connection)]], _dotted("from", "gain", "offset", "convert")
    ] = {}
    inputs: Annotated[dict[str, Annotated[Feed, BeforeValidator(_feed)]], _dotted(*Feed.model_fields)] = {}
    changes: list[Change] = []
    record: Record = Field(default_factory=Record)
    checks: list[Check] = []
    plots: list[Plot] = []
    sweep: Sweep | None = None

    _source: str = PrivateAttr("scenario")
    _folder: Path = PrivateAttr(default_factory=Path.cwd)
    _original: Original = PrivateAttr(default_factory=Original)

    @field_validator("parameters")
    @classmethod
    def _can_be_referred_to(cls, parameters: dict[str, Any]) -> dict[str, Any]:
        for name, definition in parameters.items():
            if name in cls.model_fields or name in plugins.names(plugins.KEYS):
                raise ValueError(f'"{name}" is a key of the scenario; rename it, or move it above the first [table]')
            if name in ("time", "pi", "true", "false") or keyword.iskeyword(name):
                raise ValueError(f'"{name}" has a meaning of its own in a formula; rename it')
            if not name.isidentifier():
                raise ValueError(f'"{name}" cannot stand in a formula; use letters, digits and _, and no digit first')
            if isinstance(definition, Reference) and definition.instead is not None:
                raise ValueError(f"`instead` is for the copy of a component; write {name} = the value")
        return parameters

    @property
    def source(self) -> str:
        """What errors call this scenario."""
        return self._source

    @property
    def folder(self) -> Path:
        """Where its relative paths start."""
        return self._folder

    @property
    def file(self) -> Path | None:
        """What it was loaded from."""
        return self._original.path

    @property
    def plugin_files(self) -> dict[str, Path]:
        """The file that each key of a plug-in names."""
        return {key: self.path(name) for key, name in self.__pydantic_extra__.items() if name}

    def path(self, name: str | Path) -> Path:
        return located(self._folder, name)
