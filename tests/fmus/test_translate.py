"""The translator's C gives what Python gives for the same text, or the translator refuses the line."""

import ctypes
import itertools
import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated

import pytest

from fmusmith.native import zig
from fmusmith.native.source import RUNTIME
from fmusmith.native.translate import UntranslatableError, translate
from fmusmith.stepping.constants import Dimension, Indices, Reals
from fmusmith.stepping.fields import Fields
from fmusmith.stepping.subset import Numbers, States, count, largest, maximum, minimum, same_bits, seldom

NEGATIVE = -1.5
NUMBERS = (-3.25, -1.0, -0.0, 0.0, 0.5, 2.0, 1e150, math.inf)


@dataclass(frozen=True, eq=False, repr=False)
class Tables(Dimension):
    ALL: int
    ORDER: Indices
    WEIGHTS: Reals
    EMPTY: Indices


TABLES = Tables(STATES=3, ALL=6, ORDER=(2, 0, 1), WEIGHTS=(0.1, -2.0, 1e-300), EMPTY=())


class Base(Fields, Tables):
    both: Annotated[Numbers, "ALL"]
    first: Annotated[Numbers, "STATES", "both"]
    second: Annotated[Numbers, "STATES", "both", "STATES"]
    calls: int

    @abstractmethod
    def supplied(self, a: float) -> float: ...

    def hook(self) -> int:
        return 1

    def idle(self) -> None:
        """Does nothing."""


class Sample(Base):
    def hook(self) -> int:
        self.calls += 1
        return 7

    def fill(self, out: States, a: float) -> None:
        out[:] = a

    def case_precedence(self, a: float, b: float) -> float:
        return a - (b - 1.0) - NEGATIVE * -(a + b) / 3

    def case_integers_divide_into_a_float(self, a: float, b: float) -> float:
        return self.STATES / 2 + 1 / 3 + (self.ALL % 4 | 8) + float(self.STATES) / self.ALL

    def case_powers(self, a: float, b: float) -> float:
        return abs(a) ** 0.5 + 2.0 ** min(b, 3.0)

    def case_chained_comparisons(self, a: float, b: float) -> float:
        return 1.0 if -1.0 <= a < b != 2.0 else 0.0

    def case_a_fraction_is_true(self, a: float, b: float) -> float:
        is_set = bool(a)
        is_clear = not b
        return is_set + 2 * is_clear

    def case_a_choice_of_mixed_types(self, a: float, b: float) -> float:
        chosen = 1 if a > b else 0.25
        return chosen + 1

    def case_only_what_decides_is_evaluated(self, a: float, b: float) -> float:
        self.calls = 0
        self.idle()
        if (a > 0.0 or self.hook() > 0) and (b > 0.0 and self.hook() > 0):
            return 10 + self.calls
        return self.calls

    def case_extremes(self, a: float, b: float) -> float:
        return max(a, b, -2.0) - 3.0 * min(a, 1.0, b)

    def case_loops(self, a: float, b: float) -> float:
        total = 0.0
        for i in range(1, 9):
            if i % 2 == 0:
                continue
            while total < i * min(a, 2.0):
                total += 0.75
            if total > b:
                break
        return total

    def case_tables(self, a: float, b: float) -> float:
        total = 0.0
        for i in range(self.STATES):
            row = self.ORDER[i]
            total = a * total + self.WEIGHTS[row]
        return total

    def case_stretches_share_their_array(self, a: float, b: float) -> float:
        self.fill(self.first, a)
        self.first[1] = b
        self.second[:] = maximum(self.first, -1.0) + minimum(abs(self.first), 1.0) * (self.first > 0.0)
        return self.both[3] - 2.0 * self.both[4]

    def case_reductions(self, a: float, b: float) -> float:
        self.first[:] = a
        self.first[2] = b
        size = largest(self.first - self.first * 2.0)
        inside = count((self.first > -2.0) & (self.first < 1.0))
        return size + inside

    @seldom
    def case_signed_zero(self, a: float, b: float) -> float:
        return self.supplied(a) if same_bits(a, b) else 5.0


class Interpreted(Sample):
    def supplied(self, a):
        return a + 1.0


CASES = [name for name in vars(Sample) if name.startswith("case_")]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("translated")
    parts = [(RUNTIME / "prelude.c").read_text(), translate(Sample, [TABLES])]
    parts.append("static double stepper_supplied(Memory *m, double a) { return a + 1.0; }")
    parts += [f"double {n}(double a, double b) {{ Memory m = {{0}}; return stepper_{n}(&m, a, b); }}" for n in CASES]
    (folder / "sample.c").write_text("\n".join(parts))
    zig.cc(["-O2", "-ffp-contract=off", "-shared", "-fPIC", "sample.c", "-o", "sample.so"], folder)
    return ctypes.CDLL(str(folder / "sample.so"))


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("case", CASES)
def test_c_gives_what_python_gives(library, case):
    compiled = ctypes.CFUNCTYPE(*[ctypes.c_double] * 3)((case, library))
    for a, b in itertools.product(NUMBERS, repeat=2):
        assert repr(compiled(a, b)) == repr(float(getattr(Interpreted(TABLES), case)(a, b))), (a, b)


def floor_division(self) -> int:
    return self.calls // 2


def a_local_that_turns_float(self) -> None:
    total = 0
    total += 0.5


def a_float_into_an_integer_field(self) -> None:
    self.calls = self.first[0]


def arrays_of_two_lengths(self) -> None:
    self.first[:] = self.both


def a_part_of_an_array(self) -> None:
    self.first[1:] = 0.0


def a_range_with_a_step(self) -> None:
    for i in range(0, 6, 2):
        self.both[i] = 0.0


def a_keyword(self) -> float:
    return self.supplied(a=1.0)


def an_unknown_function(self) -> float:
    return round(self.first[0])


@pytest.mark.parametrize(
    ("method", "cause"),
    [
        (floor_division, "outside the subset"),
        (a_local_that_turns_float, "C would cut off"),
        (a_float_into_an_integer_field, "C would cut off"),
        (arrays_of_two_lengths, "arrays of one length"),
        (a_part_of_an_array, "outside the subset"),
        (a_range_with_a_step, "outside the subset"),
        (a_keyword, "outside the subset"),
        (an_unknown_function, "outside the subset"),
    ],
)
def test_a_line_outside_the_subset_is_refused_with_its_place(method, cause):
    *_, last_line = (line for *_, line in method.__code__.co_lines())
    with pytest.raises(UntranslatableError, match=f"test_translate.py:{last_line}: .*{cause}"):
        translate(type("Wrong", (Base,), {method.__name__: method}), [TABLES])
