import math

import fmpy
import pint
import pytest
from scipy import constants

from fmusmith import InputError, Model, Parameter, State, build, linearize, simulate
from fmusmith.support.errors import MisuseError
from fmusmith.support.units import BASES, base_unit

# The symbols of the SI and those that Modelica adds, with their names in Pint.
SYMBOLS = "m g s A K mol cd rad sr Hz N Pa J W C V F S Wb T H lm lx Gy Sv kat"
NAMES = {symbol: symbol for symbol in SYMBOLS.split()} | {"Bq": "1/s"}
NAMES |= {"Ohm": "ohm", "min": "minute", "h": "hour", "d": "day", "l": "liter", "L": "liter", "t": "tonne"}
NAMES |= {"eV": "eV", "deg": "degree", "bar": "bar", "rev": "revolution", "var": "volt_ampere"}
PREFIXES = {"da": 1, "h": 2, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18, "Z": 21, "Y": 24, "R": 27, "Q": 30}
PREFIXES |= {"d": -1, "c": -2, "m": -3, "u": -6, "n": -9, "p": -12, "f": -15, "a": -18, "z": -21, "y": -24}
PREFIXES |= {"r": -27, "q": -30, "": 0}


@pytest.mark.parametrize(
    ("unit", "exponents", "factor", "offset"),
    [
        ("kg.m2", {"kg": 1, "m": 2}, 1, 0),
        ("N.m/rad", {"kg": 1, "m": 2, "s": -2, "rad": -1}, 1, 0),
        ("J/(kg.K)", {"m": 2, "s": -2, "K": -1}, 1, 0),
        ("m.s-2", {"m": 1, "s": -2}, 1, 0),
        ("Hz", {"s": -1}, 1, 0),
        ("1/s", {"s": -1}, 1, 0),
        ("rpm", {"s": -1, "rad": 1}, math.pi / 30, 0),
        ("deg", {"rad": 1}, math.pi / 180, 0),
        ("km/h", {"m": 1, "s": -1}, 1 / 3.6, 0),
        ("bar", {"kg": 1, "m": -1, "s": -2}, 1e5, 0),
        ("Ohm", {"kg": 1, "m": 2, "s": -3, "A": -2}, 1, 0),
        ("degC", {"K": 1}, 1, 273.15),
        ("degF", {"K": 1}, 5 / 9, 459.67 * 5 / 9),
        ("degC/s", {"s": -1, "K": 1}, 1, 0),
        ("%", {}, 0.01, 0),
        ("1", {}, 1, 0),
        ("degRk", {"K": 1}, 5 / 9, 0),
        ("W/(m2.degF)", {"kg": 1, "s": -3, "K": -1}, 9 / 5, 0),
        ("var", {"kg": 1, "m": 2, "s": -3}, 1, 0),
        ("1/min", {"s": -1}, 1 / 60, 0),
        ("r/min", {"s": -1, "rad": 1}, math.pi / 30, 0),
        ("Gs", {"s": 1}, 1e9, 0),
        ("hbar", {"kg": 1, "m": -1, "s": -2}, 1e7, 0),
        ("kt", {"kg": 1}, 1e6, 0),
        ("mm+2", {"m": 2}, 1e-6, 0),
        ("(J/kg)/(kg/m3)", {"kg": -1, "m": 5, "s": -2}, 1, 0),
        ("nV/Hz(1/2)", {"kg": 1, "m": 2, "s": -2.5, "A": -1}, 1e-9, 0),
        ("debye", {"m": 1, "s": 1, "A": 1}, 1e-21 / constants.c, 0),
        ("lbf.ft", {"kg": 1, "m": 2, "s": -2}, constants.lbf * constants.foot, 0),
        ("inch", {"m": 1}, constants.inch, 0),
    ],
)
def test_units_reduce_to_si(unit, exponents, factor, offset):
    base = base_unit(unit)
    assert (dict(base.exponents), base.factor, base.offset) == (
        exponents,
        pytest.approx(factor, abs=0, rel=1e-12),
        pytest.approx(offset),
    )


def test_every_prefix_goes_with_every_symbol():
    registry = pint.UnitRegistry()
    for symbol, name in NAMES.items():
        one = registry.Quantity(1.0, name).to_base_units()
        for prefix in PREFIXES:
            # The candela and the yard are taken whole, and a tonne has only multiples.
            if (prefix, symbol) in (("c", "d"), ("y", "d")) or (symbol == "t" and PREFIXES[prefix] < 0):
                continue
            base = base_unit(prefix + symbol)
            assert dict(base.exponents) == {BASES[unit]: power for unit, power in one.unit_items()}
            assert base.factor == pytest.approx(one.magnitude * 10.0 ** PREFIXES[prefix], abs=0, rel=1e-12)


@pytest.mark.parametrize(
    "unit", ["a", "G", "mil", "ct", "c", "k", "B", "mkg", "m s", "m/", "(m", "1m", "Qm99", "decibel"]
)
def test_what_could_mean_something_else_is_no_unit(unit):
    with pytest.raises(MisuseError, match="is unknown; spell it as in Modelica"):
        base_unit(unit)


@pytest.mark.parametrize(("one", "other"), [("rpm", "Hz"), ("1/min", "rpm"), ("dB", "1"), ("dBm", "W"), ("g", "m/s2")])
def test_different_quantities_do_not_convert(one, other):
    assert base_unit(one).into(base_unit(other)) is None


def decaying(unit):
    class Decay(Model):
        rate = Parameter(1.0, "kOhm")
        x = State(1.0, unit, output=True)

        def equations(self):
            self.der(self.x, -self.rate * self.x)

    return Decay


@pytest.mark.parametrize(("unit", "remedy"), [("kNm", 'write "kN.m"'), ("Ws", 'write "W.s"'), ("J/kg.K", "brackets")])
def test_an_unknown_unit_is_refused_wherever_the_model_is_used(tmp_path, unit, remedy):
    for use in (lambda model: simulate(model, 1), linearize, lambda model: build(model, tmp_path / "Decay.fmu")):
        with pytest.raises(InputError, match=f'test_units.py:.*: x: the unit "{unit}" is unknown; .*{remedy}'):
            use(decaying(unit))


@pytest.mark.parametrize("unit", ["dB", "V/Hz(1/2)"])
def test_a_unit_that_fmi_cannot_define_is_declared_by_its_name(tmp_path, unit):
    description = fmpy.read_model_description(build(decaying(unit), tmp_path / "Decay.fmu", backend="python"))
    defined = {known.name: known.baseUnit for known in description.unitDefinitions}
    assert defined[unit] is None and defined["kOhm"].factor == 1000
