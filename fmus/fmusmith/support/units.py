"""Units as Modelica spells them, reduced to the exponents that FMI compares.

Modelica's own symbols are defined here, since Pint reads several as something else and is slow to load. Pint is asked
only for customary units, such as psi, and for names that are written out.
"""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import Any

from fmusmith.support.errors import MisuseError

# By Pint's name for each.
BASES = {
    "kilogram": "kg",
    "meter": "m",
    "second": "s",
    "ampere": "A",
    "kelvin": "K",
    "mole": "mol",
    "candela": "cd",
    "radian": "rad",
}
# No factor converts these, so each is a dimension of its own.
LEVELS = ("dB", "dBm", "dBW", "Np", "phon", "sone")
PREFIXES = {"da": 1, "h": 2, "d": -1, "c": -2, "µ": -6, "μ": -6}
PREFIXES |= dict(zip("kMGTPEZYRQ", range(3, 31, 3))) | dict(zip("munpfazyrq", range(-3, -31, -3)))
_PI = Fraction(math.pi)
# Each is so many of another unit, and takes any prefix.
DERIVED: dict[str, tuple[Fraction | int, str]] = {
    "g": (Fraction(1, 1000), "kg"),
    "sr": (1, "rad2"),
    "Hz": (1, "1/s"),
    "N": (1, "kg.m/s2"),
    "Pa": (1, "N/m2"),
    "J": (1, "N.m"),
    "W": (1, "J/s"),
    "C": (1, "A.s"),
    "V": (1, "W/A"),
    "F": (1, "C/V"),
    **dict.fromkeys(("Ohm", "ohm", "\u03a9", "\u2126"), (1, "V/A")),
    **dict.fromkeys(("S", "mho"), (1, "A/V")),
    "Wb": (1, "V.s"),
    "T": (1, "Wb/m2"),
    "H": (1, "Wb/A"),
    "lm": (1, "cd.sr"),
    "lx": (1, "lm/m2"),
    "Bq": (1, "1/s"),
    **dict.fromkeys(("Gy", "Sv"), (1, "J/kg")),
    "kat": (1, "mol/s"),
    "min": (60, "s"),
    "h": (3600, "s"),
    "d": (86400, "s"),
    **dict.fromkeys(("l", "L"), (1, "dm3")),
    "t": (1000, "kg"),
    "eV": (Fraction("1.602176634e-19"), "J"),
    "debye": (Fraction("1e-21") / 299792458, "C.m"),
    "bar": (100_000, "Pa"),
    **dict.fromkeys(("var", "VA"), (1, "V.A")),
    "Wh": (1, "W.h"),
    "Ah": (1, "A.h"),
    **dict.fromkeys(("deg", "°"), (_PI / 180, "rad")),
    "rev": (2 * _PI, "rad"),
    "rpm": (1, "rev/min"),
    **dict.fromkeys(("degC", "°C"), (1, "K")),
    **dict.fromkeys(("degF", "°F", "degRk"), (Fraction(5, 9), "K")),
}
UNPREFIXED: dict[str, tuple[Fraction | int, str]] = {"r": (1, "rev"), "%": (Fraction(1, 100), "1")}
# In kelvin. In a product or a quotient, a temperature is a difference and has no offset.
ZEROS = dict.fromkeys(("degC", "°C"), 273.15) | dict.fromkeys(("degF", "°F"), 459.67 * 5 / 9)
# Pint has a meaning for nearly every short word (Nm is a yarn count, mil an angle), so it is asked only for these.
CUSTOMARY = re.compile(
    r"in|ft|yd|mi|nmi|thou|mph|kph|ha|gal|cc|lb|oz|(lb|oz|k?g|t)f|k?psi|ksi|atm|[mc]mHg|inHg|m?[Tt]orr|k?cal|Btu|BTU"
    r"|erg|dyn|hp|c?St|cP|amp|[mun]?sec|hr|day|days|rps|ppm|bit|bits|deg[KR]|°[KR]|MPH|KPH|kn|kip|yr|au|Å|gon|lux|px|bps"
)
WRITTEN_OUT = re.compile(r"[A-Za-z_]{5,}|[a-z]{3}[a-rt-z]")
MISSPELT = {"Nm": "N.m", "Nms": "N.m.s", "Ns": "N.s", "kgm": "kg.m", "mps": "m/s", "pu": "1", "RPM": "rpm"}
MISSPELT |= {"As": "A.s", "Vs": "V.s", "Ws": "W.s", "Js": "J.s"}
SYMBOL = r"(?:[^\W\d]|[%°])+"
FACTOR = re.compile(rf"({SYMBOL})(?:(?:\^|\*\*)?([+-]?)(?:(\d\d?)|\((\d\d?/[1-9]\d?)\)))?")
SPELLING = 'spell it as in Modelica, such as "N.m", "m/s2" or "J/(kg.K)"'
LONGEST = 100
DEGREES = {"rad": "deg", "rad/s": "deg/s", "rad/s2": "deg/s2"}
DEGREES_PER_RADIAN = 180 / math.pi


@dataclass(frozen=True)
class BaseUnit:
    """value in SI = factor * value + offset."""

    exponents: tuple[tuple[str, int | Fraction], ...]
    factor: float = 1.0
    offset: float = 0.0

    def into(self, other: "BaseUnit") -> tuple[float, float] | None:
        """The gain and the offset that convert a value, if the two measure the same thing."""
        if self.exponents != other.exponents:
            return None
        return self.factor / other.factor, (self.offset - other.offset) / other.factor

    @property
    def fits_fmi(self) -> bool:
        """FMI has whole powers of the base units, and nothing else."""
        return all(name in BASES.values() and power.denominator == 1 for name, power in self.exponents)


@dataclass(frozen=True)
class _Exact:
    """A unit while it is worked out: fractions keep kg at exactly 1 and mm2 at 1e-6."""

    powers: dict[str, Fraction]
    factor: Fraction = Fraction(1)
    offset: float = 0.0

    def scaled(self, factor: Fraction | int) -> "_Exact":
        return _Exact(self.powers, self.factor * factor, self.offset)

    def to_the(self, power: Fraction | int) -> "_Exact":
        powers = {name: own * power for name, own in self.powers.items()}
        return self if power == 1 else _Exact(powers, Fraction(self.factor**power))

    def times(self, other: "_Exact") -> "_Exact":
        powers = {name: power + other.powers.get(name, 0) for name, power in self.powers.items()}
        return _Exact(other.powers | powers, self.factor * other.factor)


class _UnknownError(Exception):
    def __init__(self, remedy: str = SPELLING) -> None:
        self.remedy = remedy


@cache
def base_unit(unit: str) -> BaseUnit:
    try:
        exact = _parse(unit)
        if not (factor := float(exact.factor)):
            raise _UnknownError
    except (_UnknownError, OverflowError) as error:
        remedy = error.remedy if isinstance(error, _UnknownError) else SPELLING
        raise MisuseError(f'the unit "{unit[:LONGEST]}" is unknown; {remedy}') from None
    powers = ((name, exact.powers.get(name, Fraction(0))) for name in (*BASES.values(), *LEVELS))
    exponents = tuple((name, power if power.denominator > 1 else int(power)) for name, power in powers if power)
    return BaseUnit(exponents, factor, exact.offset)


def first_known(spellings: Iterable[str], like: BaseUnit | None = None) -> str | None:
    """The first that is a unit, and that converts into `like` if that is given."""
    for spelling in spellings:
        try:
            if base_unit(spelling).into(like or base_unit(spelling)):
                return spelling
        except MisuseError:
            continue
    return None


def _parse(text: str) -> _Exact:
    if len(text) > LONGEST:
        raise _UnknownError
    unit, rest = _expression(text)
    if rest:
        raise _UnknownError
    return unit


def _expression(text: str) -> tuple[_Exact, str]:
    """The unit at the start of the text, and the text after it."""
    unit, rest = _operand(text)
    while rest.startswith((".", "*")):
        other, rest = _operand(rest[1:])
        unit = unit.times(other)
    while rest.startswith("/"):
        other, rest = _operand(rest[1:])
        unit = unit.times(other.to_the(-1))
        if rest.startswith((".", "*")):
            raise _UnknownError('put all that divides in brackets, and last, as in "J/(kg.K)"')
    return unit, rest


def _operand(text: str) -> tuple[_Exact, str]:
    if text.startswith("1"):
        return _Exact({}), text[1:]
    if text.startswith("("):
        unit, rest = _expression(text[1:])
        if rest.startswith(")"):
            return unit, rest[1:]
    elif match := FACTOR.match(text):
        symbol, sign, whole, ratio = match.groups("")
        return _symbol(symbol).to_the(Fraction(sign + (whole or ratio or "1"))), text[match.end() :]
    raise _UnknownError


def _symbol(symbol: str) -> _Exact:
    """As in Modelica, a symbol is taken whole before a prefix is looked for: Pa is no peta-year."""
    if symbol in (*BASES.values(), *LEVELS):
        return _Exact({symbol: Fraction(1)})
    if definition := DERIVED.get(symbol) or UNPREFIXED.get(symbol):
        unit = _parse(definition[1]).scaled(definition[0])
        return _Exact(unit.powers, unit.factor, ZEROS.get(symbol, 0.0))
    if CUSTOMARY.fullmatch(symbol):
        return _from_pint(symbol)
    stems = [(prefix, symbol.removeprefix(prefix)) for prefix in ("", *PREFIXES) if symbol.startswith(prefix)]
    for prefix, stem in stems:
        if stem in MISSPELT:
            raise _UnknownError(f'write "{prefix}{MISSPELT[stem]}"')
    for prefix, stem in stems:
        # Nobody weighs in parts of a tonne: at, ct and pt mean other things.
        if stem == "t" and PREFIXES[prefix] < 0:
            continue
        if stem in DERIVED or (stem in BASES.values() and stem != "kg"):
            return _symbol(stem).scaled(Fraction(10) ** PREFIXES[prefix])
    if WRITTEN_OUT.fullmatch(symbol):
        return _from_pint(symbol)
    raise _UnknownError


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()


def _from_pint(name: str) -> _Exact:
    try:
        zero, one, two = (_registry().Quantity(value, name).to_base_units() for value in (0.0, 1.0, 2.0))
    except Exception:  # Pint's parser raises many unrelated types.
        raise _UnknownError from None
    powers = {BASES[base]: Fraction(power) for base, power in one.unit_items() if base in BASES}
    factor = one.magnitude - zero.magnitude
    is_linear = math.isclose(two.magnitude - one.magnitude, factor)
    # Half powers come from Gaussian units, which are not those of the SI.
    if not is_linear or any(power.denominator > 1 for power in powers.values()):
        raise _UnknownError
    return _Exact(powers, Fraction(f"{factor:.13g}" if zero.magnitude else factor), zero.magnitude)
