"""Units as Modelica spells them, reduced to the exponents that FMI compares."""

import math
import re
from dataclasses import dataclass
from functools import cache
from typing import Any

from fmusmith.errors import MisuseError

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
ALIASES = {"Ohm": "ohm", "rev": "revolution", "h": "hour", "%": "percent"}
# Pint reads these as something that no engineer means (Nm is a yarn count), or not at all.
MISSPELT = {"Nm": "N.m", "Nms": "N.m.s", "Ns": "N.s", "kgm": "kg.m", "mps": "m/s", "As": "A.s", "Vs": "V.s", "pu": "1"}
# No factor and offset convert these, so they are declared by name alone and connect only to themselves.
LOGARITHMIC = ("dB", "dBm", "dBW", "Np")
DEGREES = {"rad": "deg", "rad/s": "deg/s", "rad/s2": "deg/s2"}
DEGREES_PER_RADIAN = 180 / math.pi


@dataclass(frozen=True)
class BaseUnit:
    """value in SI = factor * value + offset."""

    exponents: tuple[tuple[str, int], ...]
    factor: float = 1.0
    offset: float = 0.0

    def into(self, other: "BaseUnit") -> tuple[float, float] | None:
        """The gain and the offset that convert a value, if the two measure the same thing."""
        if self.exponents != other.exponents:
            return None
        return self.factor / other.factor, (self.offset - other.offset) / other.factor


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()


def _factor(match: re.Match[str]) -> str:
    name, power = match.groups()
    prefix, stem = (name[0], name[1:]) if name[0] in "mckM" and name[1:] in MISSPELT else ("", name)
    if stem in MISSPELT:
        raise MisuseError(f'the unit "{name}" is unknown; write "{prefix}{MISSPELT[stem]}"')
    if name in LOGARITHMIC:
        raise MisuseError(f'"{name}" is logarithmic, and can only stand alone')
    return ALIASES.get(name, name) + (f"**({power})" if power else "")


@cache
def base_unit(unit: str) -> BaseUnit:
    unknown = MisuseError(f'the unit "{unit}" is unknown; spell it as in Modelica, such as "N.m", "m/s2" or "kg.m2"')
    if not re.fullmatch(r"(?:1|(?:[^\W\d]|[%°])+(?:(?:\^|\*\*)?-?\d{1,2})?|[.*/()])+", unit[:100]):
        raise unknown
    expression = re.sub(r"((?:[^\W\d]|[%°])+)(?:(?:\^|\*\*)?(-?\d+))?", _factor, unit).replace(".", "*")
    try:
        zero, one = (_registry().Quantity(value, expression).to_base_units() for value in (0.0, 1.0))
    except Exception:  # Pint's parser raises many unrelated types.
        raise unknown from None
    powers = {BASES[name]: power for name, power in one.unit_items() if name in BASES}
    if any(power % 1 for power in powers.values()):
        raise unknown
    exponents = tuple((name, int(powers[name])) for name in BASES.values() if name in powers)
    factor = one.magnitude - zero.magnitude
    return BaseUnit(exponents, float(f"{factor:.13g}") if zero.magnitude else factor, zero.magnitude)
