"""What stands above a table's numbers: each column's name, and its unit as people write units."""

import csv
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from fmusmith.support.errors import InputError, MisuseError
from fmusmith.support.units import SYMBOL, BaseUnit, base_unit, first_known

LINES_OF_HEADER = 4
_BRACKETED = r"\[[^\[\]]*\]|\((?:[^()]|\([^()]*\))*\)|\{[^{}]*\}"
BRACKETED = re.compile(_BRACKETED)
WIDE_BRACKETS = str.maketrans("（）［］【】", "()[][]")
# What follows a slash is a map's other axis, as in "speed [rpm]/torque [N.m]".
NAME_AND_UNIT = re.compile(rf"(.{{0,200}}?)\s*({_BRACKETED})(?:\s*[/\\].*)?")
# An array's element, a derivative, a function of time, and the voltage at a circuit's input.
NAME_ALONE = re.compile(r".*(\[[\d, ]+\]|\S\([\d, ]+\)|\(t\))|(.*\.)?der\(.*\)|[VvIi]\((?![mkuµ]?[VA]\))\w+\)")
# A name may only seem to end in a unit, so these count only where they fit what the column is used for.
_ENDING = (
    r"[mnuµ]s|[mnuµ]?secs?|seconds|millis|micros|rpm|deg(?:[CF]|[/_]?s|ps)?|°[CF]?|°/s|dps|rad(?:[/_]|p)s|rad"
    r"|mm|km|km/?h|[km]ph|mps|m/s|m?bar|[hkM]Pa|psi|[mk]V|mA|kW|kN|kHz|pct|%"
    r"|(?:milli|micro|nano)seconds|minutes|hours|degrees|radians|percent|celsius|fahrenheit|kelvin"
)
IMPLYING = (
    re.compile(rf"(|.+?(?:[ _.-]|(?<=[a-z])(?=[A-Z])))(?:in )?((?i:{_ENDING}))"),
    re.compile(r"(.+?)\s*[\[(<]([^\[\]()<>\d][^\[\]()<>]*)[\])>].*"),
    re.compile(r"(.+?)(?:\s*/\s*| in |, )(.+)"),
)
# The letter of temp_C may be a scale, or one of the phases A, B and C.
SCALE_OR_LABEL = re.compile(r"(?i:.*temp.*|t)(?:[ _.-]([CFcf])|(?<=[a-z])([CF]))")
UNIT_LABEL = re.compile(r"(?i)^(units?\s*[:=]\s*|in (?=\S))")
TIME = re.compile(
    r"(elapsed|rel(ative)?|sim(ulation)?|run)?(time(stamp)?|t|datetime|date/time|elapsed|zeit|temps|tiempo|tempo|tijd|tid)"
)
TIME_AND_UNIT = re.compile(r"(.+?)_?([mnuµ]?s|secs?|mins?|minutes|h|hrs?|hours)", re.IGNORECASE)
ROW_NUMBER = re.compile(
    r"#|no|nr|n°|num(ber)?|id|idx|index|row|line|point|record|scan|frame|seq(uence)?|count(er)?|unnamed:0"
    r"|samples?(#|no|nr|number|index|id)?"
)
NO_UNIT = ("", "-", "--", "\u2013", "\u2014")
SPELLINGS = {
    "Nm": "N.m",
    "mNm": "mN.m",
    "kNm": "kN.m",
    "Ncm": "N.cm",
    "Nmm": "N.mm",
    "Ns": "N.s",
    "Nms": "N.m.s",
    "RPM": "rpm",
    "Upm": "rpm",
    "U": "rev",
    "tr": "rev",
    "dps": "deg/s",
    "degs": "deg/s",
    "degps": "deg/s",
    "radps": "rad/s",
    "rads": "rad/s",
    "mps": "m/s",
    "kmh": "km/h",
    "kph": "km/h",
    "pu": "1",
    "pct": "%",
    "sec": "s",
    "secs": "s",
    "Sek": "s",
    "msec": "ms",
    "usec": "us",
    "μsec": "us",
    "nsec": "ns",
    "mins": "min",
    "millis": "ms",
    "micros": "us",
    "hr": "h",
    "hrs": "h",
    "Grad": "deg",
    "celsius": "degC",
    "fahrenheit": "degF",
    "°": "deg",
    "°C": "degC",
    "°F": "degF",
    "°K": "K",
    "oC": "degC",
    "Ω": "Ohm",
    "lbs": "lb",
}
# Symbols whose letter case may have been changed. MV and mV are both usual, so neither is here.
ANY_CASE = {name.lower(): spelt for name, spelt in SPELLINGS.items() if name != "mNm"} | {
    symbol.lower(): symbol
    for symbol in (
        "V",
        "A",
        "K",
        "N",
        "W",
        "J",
        "Hz",
        "Pa",
        "kV",
        "kW",
        "kN",
        "kHz",
        "kPa",
        "hPa",
        "mA",
        "degC",
        "degF",
    )
}
# What these mean where their own meaning does not fit: g in a column of accelerations is no gram.
OTHER_MEANINGS = {"c": "degC", "f": "degF", "1/min": "rpm", "min-1": "rpm", "min^-1": "rpm", "g": "standard_gravity"}
OTHER_MEANINGS |= {"mg": "millistandard_gravity", "kt": "knot", "kts": "knot"}


def plain(name: str) -> str:
    """Names that differ only in letter case and spacing are the same."""
    return re.sub(r"[\s_.-]+", "", unicodedata.normalize("NFKC", name)).casefold()


def _readings(written: str) -> Iterator[str]:
    """What a unit in a file could be in Modelica's spelling, the most literal first."""
    text = unicodedata.normalize("NFKC", written.replace("º", "°")).replace("\u2212", "-").replace(" per ", "/")
    text = re.sub(r"(?i)(°|deg(?:rees?)?)[ _]?([CF])(?:elsius|ahrenheit)?\b", r"deg\2", text)
    text = re.sub(r"\s*([/^])\s*", r"\1", re.sub(r"(?<=deg|rad)_(?=s)", "/", text.strip()))
    text = re.sub(r"\s*[·⋅×*.]\s*|\s+|-(?=[A-Za-z])", ".", text.replace("**", "^")).removesuffix(".")
    yield re.sub(SYMBOL, lambda word: SPELLINGS.get(word[0], word[0]).replace("μ", "u"), text)
    yield re.sub(SYMBOL, lambda word: ANY_CASE.get(word[0], word[0]), text.lower())
    if text.lower() in OTHER_MEANINGS:
        yield OTHER_MEANINGS[text.lower()]


@dataclass(frozen=True, eq=False)
class Heading:
    """`text` is the whole cell, `name` is without the unit, and `place` names the column in a message."""

    place: str
    text: str = ""
    name: str = ""
    unit: str = ""

    @cached_property
    def implied(self) -> tuple[str, str]:
        """The name's stem and the unit that it seems to end in, as in speed_rpm or "t / ms"."""
        timed = TIME_AND_UNIT.fullmatch(self.name[:200])
        if timed and TIME.fullmatch(plain(timed[1])) and self.name.casefold() not in ("times", "ts", "th"):
            return timed[1], timed[2].lower()
        match = next(filter(None, (form.fullmatch(self.name[:200]) for form in IMPLYING)), None)
        if not match or NAME_ALONE.fullmatch(self.name):
            return self.name, ""
        # The capital of posMm only starts a word.
        return match[1], match[2].lower() if match.re is IMPLYING[0] and match[2].istitle() else match[2]

    @property
    def is_time(self) -> bool:
        """A capital T is more often a temperature."""
        stem = self.implied[0]
        return stem != "T" and bool(TIME.fullmatch(plain(stem)) or TIME.fullmatch(plain(self.name)))

    @property
    def is_row_number(self) -> bool:
        return bool(ROW_NUMBER.fullmatch(plain(self.name)))

    def spelt(self, like: BaseUnit | None = None) -> str:
        """Its unit in Modelica's spelling, in the reading that converts into `like`; as written if there is none."""
        if self.unit:
            return first_known(_readings(self.unit), like) or self.unit
        if like and (match := SCALE_OR_LABEL.fullmatch(self.name[:200])):
            scale = f"deg{(match[1] or match[2]).upper()}"
            if base_unit(scale).into(like) not in (None, (1.0, 0.0)):
                raise InputError(
                    f"{self.place}: its name may mean {scale}, but the variable has another unit; "
                    f'state the unit in brackets, as in "{self.name} [{scale}]"'
                )
        return (first_known(_readings(self.implied[1]), like) or "") if self.implied[1] else ""

    def measures(self, like: BaseUnit) -> bool:
        return bool(first_known([self.spelt(like)], like))

    def conversion(self, unit: str, assumed: str = "") -> tuple[float, float]:
        """The gain and the offset into `unit`, from the column's own unit or else from `assumed`."""
        if (
            not unit
            or unit == self.unit
            or not (self.unit or self.implied[1] or assumed or SCALE_OR_LABEL.fullmatch(self.name[:200]))
        ):
            return 1.0, 0.0
        try:
            wanted = base_unit(unit)
            if not (line := base_unit(self.spelt(wanted) or assumed or unit).into(wanted)):
                raise MisuseError(f"cannot convert {self.unit} to {unit}; correct the file's unit")
        except MisuseError as error:
            raise InputError(f"{self.place}: {error}") from None
        return line


def split_unit(text: str) -> tuple[str, str]:
    """The name and the unit of "speed [rpm]" or "Time(ms)"."""
    if NAME_ALONE.fullmatch(text) or not (match := NAME_AND_UNIT.fullmatch(text.translate(WIDE_BRACKETS))):
        return text, ""
    return match[1], _bare(match[2])


def _bare(unit: str) -> str:
    bare = UNIT_LABEL.sub("", unit[1:-1].strip() if BRACKETED.fullmatch(unit) else unit)
    return "" if bare in NO_UNIT else bare


def is_unit(cell: str) -> bool:
    """Whether a cell that stands alone looks like a unit, or like a dash in place of one."""
    return cell in NO_UNIT or bool(BRACKETED.fullmatch(cell) or first_known([next(_readings(_bare(cell)))]))


@dataclass(frozen=True)
class _Line:
    """A line above the numbers, with one cell for each column of theirs."""

    cells: list[str]
    is_comment: bool

    @property
    def is_whole(self) -> bool:
        """pandas leaves the name of its index empty."""
        return all(self.cells[len(self.cells) > 1 :])

    @property
    def names_time(self) -> bool:
        return any(Heading("", name=split_unit(cell)[0]).is_time for cell in self.cells)

    @property
    def has_numbers(self) -> bool:
        """As a line of settings has, such as "Sample rate,10,Hz"; 1 and 1/s are units."""
        return any(re.match(r"[+-]?(?!1$|1/\D)\d", cell) for cell in self.cells)

    @property
    def looks_like_units(self) -> bool:
        filled = [cell for cell in self.cells if cell]
        return not self.has_numbers and not self.names_time and 2 * sum(map(is_unit, filled)) >= len(filled) > 0

    def gives_units_of(self, names: "_Line") -> bool:
        if not names.is_whole or (names.is_comment and len(names.cells) == 1 and not self.is_comment):
            return False
        # Units that are all unknown must still be refused, not taken for names.
        is_below_header = names.names_time and len(names.cells) > 1 and not (names.is_comment or self.is_comment)
        if is_below_header and not (names.has_numbers or self.has_numbers or self.names_time):
            return True
        return self.looks_like_units


def split_line(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def _cells(text: str, separator: str, used: list[int]) -> list[str] | None:
    """Those above the columns in use, if the line has a cell for each."""
    cells = split_line(text, separator)
    if separator != " ":
        # A line of units may end with the last column that has one.
        if len(cells) <= used[-1] and all(map(is_unit, cells)):
            cells += [""] * (used[-1] + 1 - len(cells))
        return [cells[position] for position in used] if len(cells) > used[-1] else None
    # Between spaces, a unit belongs to the name before it, and a name may have several words.
    splits = (
        cells,
        re.findall(rf"[^\s\[({{]\S*(?:\s+(?:{_BRACKETED}))?", text),
        re.split(r"\s{2,}", text),
        re.split(r"(?<=[\])])\s+", text),
    )
    return next((split for split in splits if len(split) == len(used)), None)


def read_headings(above: list[str], separator: str, used: list[int], source: str) -> tuple[Heading, ...]:
    """From the lines above the numbers, of which the last that fits gives the names. NumPy writes them as comments."""
    lines = []
    texts = [text.strip(" ") for text in above if text.strip(' \t,;|"#')][-LINES_OF_HEADER:]
    for text in texts:
        is_comment = text.startswith("#") and not (separator != " " and text.startswith(f"#{separator}"))
        if cells := _cells(text.lstrip("# ") if is_comment else text, separator, used):
            lines.append(_Line(cells, is_comment))
    names, units = _names_and_units(lines)
    if not names and texts and states_unit(texts[-1]):
        raise InputError(
            f'{source}: "{texts[-1][:80]}" states a unit, but has no cell for each of the {len(used)} columns; '
            "give each column a heading"
        )
    headings = []
    for index, position in enumerate(used):
        text = names[index] if names else ""
        name, unit = split_unit(text)
        if units and _bare(units[index]):
            # Beside a row of units, "force (left)" is a name.
            name, unit = (name if unit and is_unit(unit) else text), _bare(units[index])
        headings.append(Heading(f"{source}: column {position + 1}", text, name, unit))
    return tuple(headings)


def states_unit(line: str) -> bool:
    bare = map(_bare, BRACKETED.findall(line[:5000]))
    return any(unit and not unit.isdigit() and is_unit(unit) for unit in bare)


def _names_and_units(lines: list[_Line]) -> tuple[list[str], list[str]]:
    for upper, lower in reversed(list(zip(lines, lines[1:]))):
        # A line of remarks may follow the units, but a later header wins over what stands above it.
        if lower.gives_units_of(upper) and (lower is lines[-1] or upper.names_time or lower.looks_like_units):
            return upper.cells, lower.cells
        if lower.names_time:
            is_labelled = not upper.is_comment or UNIT_LABEL.match(upper.cells[0])
            is_below_units = is_labelled and upper.is_whole and all(map(is_unit, upper.cells))
            return lower.cells, upper.cells if is_below_units and not upper.names_time else []
    whole = [line for line in lines[-2:] if line.is_whole]
    with_gaps = [line for line in lines[-1:] if sum(map(bool, line.cells)) > 1]
    candidates = [line for line in whole if not line.is_comment] or whole or with_gaps
    return (candidates[-1].cells if candidates else []), []
