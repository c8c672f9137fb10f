import math
import re

import numpy as np
import pytest
import tomlkit
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from fmusmith import InputError
from fmusmith.support.errors import MisuseError
from fmusmith_harness.cli.common import parse_distribution, parse_grid
from fmusmith_harness.names import arrays_of, elements_of
from fmusmith_harness.spec.expressions import Columns, Expression
from fmusmith_harness.spec.literals import parse_value

FINITE = st.floats(-1e300, 1e300)
PYTHON = {name: getattr(math, name) for name in ("sin", "atan2", "hypot", "tanh", "degrees", "sqrt", "pi")}
PYTHON |= {"where": lambda condition, a, b: a if condition else b, "clip": lambda x, a, b: min(max(x, a), b)}
FORMS = [
    *("{} + {}", "{} - {}", "{} * {}", "{} / {}", "({}) % 1.7", "({}) ** 2", "-{}", "({})", "abs({})", "sin({})"),
    *("tanh({})", "degrees({})", "sqrt(abs({}))", "atan2({}, 2)", "hypot({}, {})", "min({}, {})", "max({}, {}, {})"),
    *("clip({}, -1, 1)", "where({} < {} <= 2, {}, 3)", "where(not {} > 1 or {} != 2 and y >= 0, 4, 5)"),
]


def joined(parts):
    return st.builds(str.format, st.sampled_from(FORMS), parts, parts, parts)


@settings(max_examples=100)
@given(st.recursive(st.sampled_from(["x", "y", "time", "pi", "2", "0.3"]), joined, max_leaves=9))
def test_an_expression_gives_what_python_gives(text):
    rows = np.array([[0.4, -1.3, 2.9], [1.9, 0.7, -0.2]])
    try:
        expected = [eval(text, PYTHON | dict(zip(("time", "x", "y"), row))) for row in rows.tolist()]
    except ArithmeticError:
        assume(False)
    values = Expression(text, lambda name: Columns([" xy".index(name)], [name]))(rows)
    assert list(values[:, 0]) == pytest.approx(expected, rel=1e-9, abs=1e-9)


@settings(max_examples=60)
@given(st.recursive(st.booleans() | st.integers() | FINITE | st.text(max_size=5), st.lists, max_leaves=4))
def test_a_value_spelt_as_in_toml_comes_back(value):
    assert repr(parse_value(tomlkit.dumps({"v": value}).removeprefix("v = ").strip())) == repr(value)


@pytest.mark.parametrize(
    ("text", "value"),
    [("True", True), (".5", 0.5), ("5.", 5.0), ("1,2", [1, 2]), ("HIGH", "HIGH"), ("a/b.csv", "a/b.csv")],
)
def test_a_value_may_be_typed_loosely(text, value):
    assert repr(parse_value(text)) == repr(value)


@settings(max_examples=40)
@given(FINITE, FINITE, st.integers(2, 20))
def test_a_range_is_numpys_with_exact_ends(first, last, count):
    values = parse_grid(f"{first!r}:{last!r}:{count}")
    assert values == pytest.approx(np.linspace(first, last, count), abs=1e-14 * max(abs(first), abs(last), 1e-300))
    assert (values[0], values[-1]) == (first, last)


def test_a_range_holds_the_numbers_that_one_would_type():
    assert parse_grid("0.1:0.5:5") == [0.1, 0.2, 0.3, 0.4, 0.5] and repr(parse_grid("2:6:3")) == "[2, 4, 6]"
    assert parse_grid("[1,2],[3,4]") == [[1, 2], [3, 4]] and parse_grid("LOW, HIGH") == ["LOW", "HIGH"]
    assert parse_distribution("normal:1,.5") == parse_distribution("Normal(1, 0.5)") == {"normal": [1, 0.5]}


@settings(max_examples=80)
@given(st.text('012.:,-e[]"n()', max_size=7))
def test_any_text_gives_a_grid_or_a_message(text):
    try:
        assert isinstance(parse_grid(text), list)
    except InputError as error:
        assert "first:last:count" in str(error)


ENDS = st.sampled_from(["", "0", "1", "2", "3", "4"])


@settings(max_examples=100)
@given(st.lists(st.lists(ENDS, min_size=1, max_size=3).map(":".join), min_size=1, max_size=3).map(", ".join))
def test_a_slice_is_numpys_from_1_with_both_ends_or_is_refused(text):
    assume(text)
    matrix = np.arange(6).reshape(2, 3)
    arrays = arrays_of((f"m[{i + 1},{j + 1}]", matrix[i, j]) for j in (2, 0, 1) for i in (1, 0))
    axes = [axis.split(":") for axis in text.split(", ")]
    spans = [(int(axis[0] or 1), int(axis[-1] or size), size) for axis, size in zip(axes, matrix.shape)]
    if len(axes) == 2 and all(len(a) < 3 and a != [""] for a in axes) and all(1 <= a <= b <= n for a, b, n in spans):
        assert elements_of(arrays, f"m[{text}]") == list(matrix[tuple(slice(a - 1, b) for a, b, _ in spans)].flat)
    else:
        with pytest.raises(MisuseError, match=re.escape("from m[1,1] to m[2,3]")):
            elements_of(arrays, f"m[{text}]")
