"""Maps: a border, circles, rotated boxes, a start and a goal; their files, and obstacles from tables."""

import math
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, FailFast, Field, PrivateAttr, ValidationError, model_validator

from fmusmith import InputError, read_table
from fmusmith.support.documents import Format, Original
from fmusmith.support.errors import suggest
from fmusmith.support.outputs import text_of
from fmusmith_models.quad.geometry import Box, Circle, point_to_box
from fmusmith_models.quad.scattering import scatter

MOST_OBSTACLES = 16_384
LARGEST_FILE = 8 << 20

Number = Annotated[float, Field(strict=True, allow_inf_nan=False, ge=-1e7, le=1e7)]
Size = Annotated[Number, Field(gt=0)]
# Random obstacles are rounded to the millimetre.
RandomSize = Annotated[Number, Field(ge=0.002)]

FORMS = {
    "border": "border = [width, height]",
    "start": "start = [x, y, heading]",
    "goal": "goal = [x, y]",
    "circles": "circles = [[x, y, radius], ...]",
    "boxes": "boxes = [[x, y, length, width, angle], ...]",
    "table": 'table = { file = "obstacles.csv", shift = [x, y], select = { column = value } }',
    "random": "random = { seed = 1, count = 45, gap = 4.0, size = [2.0, 8.0] }",
}


class _Checked(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Map(_Checked):
    """Always valid: making one that is not raises InputError. Lengths are in metres and angles in radians."""

    border: tuple[Size, Size] = (100.0, 100.0)
    start: tuple[Number, Number, Number]
    goal: tuple[Number, Number]
    # A complaint about each of a million faulty rows would take gigabytes.
    circles: Annotated[tuple[tuple[Number, Number, Size], ...], FailFast()] = ()
    boxes: Annotated[tuple[tuple[Number, Number, Size, Size, Number], ...], FailFast()] = ()
    _original: Original = PrivateAttr(default_factory=Original)

    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**{name: _plain(value) for name, value in fields.items()})
        except ValidationError as error:
            raise InputError(_complaint(error)) from None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.circles) + len(self.boxes) > MOST_OBSTACLES:
            raise InputError(f"a map holds at most {MOST_OBSTACLES} obstacles; join small ones into boxes")
        for name, (*_, angle) in (("start", self.start), *((f"boxes[{i}]", b) for i, b in enumerate(self.boxes, 1))):
            # Nobody means several turns and a whole number of radians.
            if abs(angle) > math.tau and angle.is_integer():
                radians = f"{math.radians(angle):.6g}"
                raise InputError(f"the angle {angle:g} of {name} seems to be in degrees; write it as {radians} radians")
        for name, (x, y, *_) in (("start", self.start), ("goal", self.goal)):
            if not (0 < x < self.border[0] and 0 < y < self.border[1]):
                field = f"[0, {self.border[0]:g}] x [0, {self.border[1]:g}]"
                raise InputError(f"the {name} ({x:g}, {y:g}) is not inside the field, {field}; move it or the border")
            if obstacle := self.obstacle_at(x, y):
                where = f"{obstacle[0]}[{obstacle[1] + 1}] = {list(getattr(self, obstacle[0])[obstacle[1]])}"
                raise InputError(f"the {name} ({x:g}, {y:g}) is inside an obstacle, {where}; move one of them")
        return self

    def obstacle_at(self, x: float, y: float) -> tuple[str, int] | None:
        """The first obstacle that holds a point, as "circles" or "boxes" and its index from 0."""
        inside = [("circles", i) for i, circle in enumerate(self.circles) if math.dist((x, y), circle[:2]) <= circle[2]]
        inside += [("boxes", i) for i, box in enumerate(self.boxes) if point_to_box(x, y, box) == 0]
        return inside[0] if inside else None

    def replace(self, **changes: Any) -> "Map":
        changed = Map(**dict(self) | changes)
        changed._original = self._original
        return changed

    def with_table(
        self, file: str | Path, shift: tuple[float, float] = (0.0, 0.0), select: Mapping[str, float] | None = None
    ) -> "Map":
        """Adds the obstacles of a CSV file, moved by `shift`; `select` keeps the rows with these values."""
        circles, boxes = _read_obstacles(Path(file), shift, select or {})
        return self.replace(circles=(*self.circles, *circles), boxes=(*self.boxes, *boxes))

    def with_random(
        self, seed: int, count: int = 45, gap: float = 4.0, size: tuple[float, float] = (2.0, 8.0)
    ) -> "Map":
        """Adds circles and boxes that keep `gap` from each other, the border, the start, the goal and those here."""
        wish = _validated(_Random, "random", {"seed": seed, "count": count, "gap": gap, "size": size})
        ends, obstacles = (self.start[:2], self.goal), (self.circles, self.boxes)
        circles, boxes = scatter(self.border, ends, obstacles, wish.seed, wish.count, wish.gap, wish.size)
        return self.replace(circles=circles, boxes=boxes)

    def parameters(self) -> dict[str, Any]:
        """The options and parameters of a Laser or a Referee. Sizes are rounded up, so that maps share builds."""
        settings: dict[str, Any] = {"border": list(self.border)}
        for name, columns in (("circles", 3), ("boxes", 5)):
            obstacles = np.reshape(getattr(self, name), (-1, columns))
            slots = next(size for size in (64, 512, 4096, MOST_OBSTACLES) if size >= len(obstacles))
            settings |= {f"max_{name}": slots, name: np.pad(obstacles, ((0, slots - len(obstacles)), (0, 0)))}
        return settings

    @staticmethod
    def load(path: str | Path) -> "Map":
        try:
            fields, table = _read(Path(path))
            random = fields.pop("random", None)
            loaded = Map(**fields).with_table(**dict(table)) if table else Map(**fields)
            loaded._original = Original(Path(path).absolute(), text_of(Path(path)))
            return loaded if random is None else loaded.with_random(**dict(_validated(_Random, "random", random)))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def save(self, path: str | Path, *, overwrite: bool = False) -> Path:
        """With the comments of the file that it was loaded from, which it may replace; with `overwrite`, any file."""
        return self._original.save(Path(path), self.as_text(), Format("map"), overwrite=overwrite)

    def as_text(self) -> str:
        """Lists every obstacle, one to a line, also those that came from a table or a seed."""
        lines = [f"{name} = {list(getattr(self, name))}" for name in ("border", "start", "goal")]
        for name, columns in (("circles", "x, y, radius"), ("boxes", "x, y, length, width, angle")):
            lines += ["", f"{name} = [  # {columns}", *(f"    {list(row)}," for row in getattr(self, name)), "]"]
        return "\n".join(lines) + "\n"


class _Table(_Checked):
    file: Annotated[str, Field(pattern=r"^\P{Cc}+$")]
    shift: tuple[Number, Number] = (0.0, 0.0)
    select: dict[str, Number] = {}


class _Random(_Checked):
    seed: Annotated[int, Field(ge=0)]
    count: Annotated[int, Field(ge=0, le=2000)] = 45
    gap: Annotated[Number, Field(ge=0)] = 4.0
    size: tuple[RandomSize, RandomSize] = (2.0, 8.0)


def random_field(seed: int, count: int = 45, gap: float = 4.0, border: tuple[float, float] = (100.0, 100.0)) -> Map:
    """A field to cross from one corner to the opposite one."""
    width, height = border
    start = (0.05 * width, 0.05 * height, math.atan2(height, width))
    return Map(border=border, start=start, goal=(0.95 * width, 0.95 * height)).with_random(seed, count, gap)


def table_named_by(path: Path) -> Path | None:
    """The CSV file that a map file takes obstacles from."""
    _, table = _read(path)
    return Path(table.file) if table else None


def _read(path: Path) -> tuple[dict[str, Any], _Table | None]:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise InputError(f"larger than {LARGEST_FILE >> 20} MiB; a map holds {MOST_OBSTACLES} obstacles at most")
        fields = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{error.strerror}; check the path of the map") from None
    except ValueError as error:
        raise InputError(f"not a TOML file in UTF-8 ({error}); correct it") from None
    except RecursionError:
        raise InputError(f"nested too deeply; write {FORMS['circles']}") from None
    if "table" not in fields:
        return fields, None
    table = _validated(_Table, "table", fields.pop("table"))
    return fields, table.model_copy(update={"file": str(path.parent / table.file.replace("\\", "/"))})


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray) else value


def _validated(kind: Any, name: str, fields: Any) -> Any:
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        raise InputError(_complaint(error, name)) from None


def _complaint(error: ValidationError, *within: str) -> str:
    # A misspelt key is the cause of the missing one.
    first = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    keys: list[int | str] = [*within, *first["loc"]]
    name, *inner = keys
    if name not in FORMS:
        return f'a map has no "{name}"; {suggest(str(name), FORMS)}'
    place = str(name) + "".join(f"[{key + 1}]" if isinstance(key, int) else f".{key}" for key in inner)
    causes = {"missing": "is missing", "extra_forbidden": "is not known", "too_long": "has too many numbers"}
    causes |= {"tuple_type": "must be a list", "model_type": "must be a table"}
    causes |= {"string_pattern_mismatch": "is empty or holds an escape such as \\t; a path takes /"}
    return (
        f"{place} {causes.get(first['type'], first['msg'].replace('Input should', 'must'))}; write {FORMS[str(name)]}"
    )


def _read_obstacles(
    path: Path, shift: tuple[float, float], select: Mapping[str, float]
) -> tuple[list[Circle], list[Box]]:
    table = read_table(path)
    if table.names:
        sizes = ["radius"] if "radius" in table else []
        if "length" in table or "width" in table:
            sizes += ["length", "width"]
        columns = {name: table.in_unit(name, "m") for name in ("x", "y", *(sizes or ["radius"]))}
        columns |= {"angle": table.in_unit("angle", "rad")} if "angle" in table else {}
        # A column with a name close to "angle" would otherwise leave every box unturned.
        unused = [name for name in table.names if name.strip().casefold() not in {*columns, *map(str.casefold, select)}]
        if "length" in columns and "angle" not in columns and unused:
            raise InputError(f'{path}: there is no column "angle"; rename "{unused[0]}", or add one in radians')
    elif table.width in (3, 5):
        names = ("x", "y", "radius") if table.width == 3 else ("x", "y", "length", "width", "angle")
        columns = dict(zip(names, table.values.T))
    else:
        raise InputError(f"{path}: add a header line that names the columns: x, y, and radius or length, width, angle")
    chosen = np.flatnonzero(
        np.all([table.in_unit(name, "") == value for name, value in select.items()] + [table.lines > 0], axis=0)
    )
    if not 0 < len(chosen) <= MOST_OBSTACLES:
        raise InputError(f"{path}: {len(chosen)} rows are selected; select from 1 to {MOST_OBSTACLES}")

    circles, boxes = [], []
    for row in chosen:
        x, y, radius, length, width, angle = (
            float(columns[name][row]) if name in columns else 0.0
            for name in ("x", "y", "radius", "length", "width", "angle")
        )
        if radius > 0 and length == width == 0:
            circles.append((x + shift[0], y + shift[1], radius))
        elif radius == 0 and min(length, width) > 0:
            boxes.append((x + shift[0], y + shift[1], length, width, angle))
        else:
            raise InputError(
                f"{path}:{table.lines[row]}: give either a positive radius, or a positive length and width"
            )
    return circles, boxes
