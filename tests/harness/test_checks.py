import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fmusmith import InputError
from fmusmith.support.errors import MisuseError
from fmusmith_harness import Scenario
from fmusmith_harness.spec.expressions import Columns, Expression
from specimens import Lag

RINGING = "1 - exp(-time) * cos(3 * time)"


def run(*checks, **keys):
    return Scenario(stop=6, step=1e-4, components={"lag": Lag}, checks=checks, **keys).run()


@pytest.mark.parametrize(
    ("check", "value", "passed"),
    [
        ({"after": 1, "max": 0.36}, math.exp(-1), False),
        ({"before": 2, "min": 0.1, "max": 5}, math.exp(-2), True),
        ({"measure": "rms", "max": 0.3}, math.sqrt((1 - math.exp(-12)) / 12), True),
        ({"measure": "mean"}, (1 - math.exp(-6)) / 6, True),
        ({"measure": "final", "before": 3, "min": 0.05}, math.exp(-3), False),
        ({"measure": "settling_time", "target": 0, "max": 4}, math.log(50), True),
        ({"measure": "settling_time", "target": 0, "band": 0.1, "after": 1, "max": 1}, math.log(10) - 1, False),
        ({"measure": "settling_time", "target": 0.5, "max": 100}, math.inf, False),
        (
            {"expression": RINGING, "measure": "overshoot", "target": 1, "max": 40},
            100 * math.exp(-(math.pi - math.atan(1 / 3)) / 3) * 3 / math.sqrt(10),
            True,
        ),
        ({"expression": "lag.x < 0.5", "measure": "eventually"}, math.log(2), True),
        ({"expression": "lag.x < 0.5", "measure": "eventually", "before": 0.5}, math.inf, False),
        ({"expression": "0 < lag.x <= 1 and lag.der(x) < 0 and lag.a == -1"}, 1, True),
        ({"expression": "lag.x > 0.01 or not time > 1", "measure": "always"}, 0, False),
        ({"measure": "settling_time", "target": 1, "max": 9}, math.nan, False),
        ({"expression": "where(time < 1, lag.x > 0.3, lag.x < 0.4)", "after": 2, "before": 2}, 1, True),
        ({"expression": "sqrt(lag.x - 0.5)", "max": 9}, math.nan, False),
    ],
)
def test_each_measure_equals_its_formula_whatever_is_recorded(check, value, passed):
    result = run({"expression": "lag.x"} | check, record={"signals": [], "interval": 1.0})
    assert result.verdicts[0].value == pytest.approx(value, rel=3e-4, nan_ok=True)
    assert result.passed == passed


def test_a_signal_is_compared_with_a_reference_file(tmp_path):
    times = np.linspace(0, 6, 601)
    np.savetxt(
        tmp_path / "reference.csv",
        np.c_[times, np.exp(-times) + 0.01],
        delimiter=",",
        header="time,measured",
        comments="",
    )
    check = {"expression": "lag.x", "reference": tmp_path / "reference.csv", "max": 0.02}
    assert run(check).verdicts[0].value == pytest.approx(0.01, abs=2e-5)
    with pytest.raises(InputError, match="runs from 0 to 6 s"):
        Scenario(stop=9, step=1, components={"lag": Lag}, checks=[check]).run()


def test_a_stop_condition_ends_the_run_at_its_row():
    result = run({"expression": "lag.x > 0", "after": 5}, until="lag.x < 0.5", record={"interval": 0.5})
    assert list(result.time) == [0, 0.5, 0.6932] and result.ended == "lag.x < 0.5 at t = 0.6932 s"
    assert result.verdicts[0].detail == "the run ended before its window began" and not result.passed


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ({"expression": "lag.x"}, "it can never fail"),
        ({"expression": "lag.x", "max": 1, "after": 7}, "its window lies outside the run"),
        ({"expression": "lag.xx > 0"}, 'did you mean "x"?'),
        ({"expression": "absolute(lag.x) > 0"}, 'there is no function "absolute"'),
        ({"expression": "__import__('os').system('true') > 0"}, "is not allowed"),
        ({"expression": "lag.x ^ 2 > 0"}, "is not allowed"),
        ({"expression": "lag.x >"}, "cannot read"),
        ({"expression": "-" * 150 + "1 > 0"}, "nests 100 levels at most"),
        ({"expression": "lag" + ".x" * 900 + " > 0"}, "nests 100 levels at most"),
        ({"expression": "lag.x > 0" + " " * 2000}, "2000 characters at most"),
        ({"expression": "abs(lag.x)", "measure": "always"}, "takes a condition"),
        ({"expression": "lag.x > 0", "reference": "flags.csv"}, "give it `max`"),
        ({"expression": "lag.x > 0", "after": 1.00001, "before": 1.00002}, "between two steps"),
        ({"expression": "lag.x > 0", "after": 2, "before": 1}, "swap them"),
        ({"expression": "lag.x", "measure": "overshoot", "max": 1}, "`target`"),
        ({"expression": "lag.x", "maximum": 1}, 'did you mean "max"?'),
    ],
)
def test_a_wrong_check_is_refused(check, message):
    with pytest.raises(InputError) as caught:
        run(check)
    assert message in str(caught.value)


WORDS = [
    "a.x",
    "a.v",
    "time",
    "pi",
    "1",
    "9e99",
    "(",
    ")",
    ",",
    "-",
    "**",
    "/",
    "<",
    "and",
    "not",
    "max(",
    "norm(",
    "'",
    "[1]",
]


@settings(max_examples=150)
@given(st.lists(st.sampled_from(WORDS), max_size=7))
def test_any_expression_gives_a_value_for_each_row_or_a_message(words):
    def find(name):
        return Columns([1, 2], ["a.v[1]", "a.v[2]"]) if name == "a.v" else Columns([3], [name])

    try:
        expression = Expression(" ".join(words), find)
    except MisuseError as error:
        assert str(error)
    else:
        assert expression(np.ones((5, 4))).shape == (5, expression.width)
