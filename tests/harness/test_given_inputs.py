"""Inputs that are arrays, DataFrames or functions of time."""

import math

import numpy as np
import pandas as pd
import polars as pl
import pytest

from fmusmith import InputError, read_table
from fmusmith_harness import Scenario, sweep
from specimens import Lag, Machine

TIMES = np.array([0, 0.25, 0.5, 0.75, 1])
DATES = pd.Timestamp("2020-01-01", tz="Europe/Oslo") + pd.to_timedelta(TIMES, "s")


def fed(data, name="m.torque"):
    scenario = Scenario(stop=1, step=0.25, components={"m": Machine}, inputs={name: data}, record={"signals": [name]})
    return scenario.run()[name][:-1]


@pytest.mark.parametrize(
    "data",
    [
        lambda time: 2 * time,
        (TIMES, 2 * TIMES),
        [TIMES, 2 * TIMES],
        np.column_stack([TIMES, 2 * TIMES]),
        2 * TIMES,
        [0, 0.5, 1, 1.5],
        {"data": [[0, 0], [1, 2]], "interpolate": True},
        {"data": lambda time: 2000 * time, "unit": "mN.m"},
        np.rec.fromarrays([TIMES, 2 * TIMES], names="time,torque"),
        pd.Series(2 * TIMES, TIMES),
        pd.Series(2 * TIMES, DATES),
        pd.DataFrame({"torque": 2 * TIMES, "other": 0}, pd.to_timedelta(TIMES, "s")),
        pd.DataFrame({"label": "a", "torque [kN.m]": TIMES / 500, "time [ms]": 1000 * TIMES}, [3, 5, 6, 8, 9]),
        {"data": pl.DataFrame({"t": TIMES, "a": 0 * TIMES, "b": 2 * TIMES}), "column": "b"},
    ],
)
def test_each_form_gives_the_same_input(data):
    assert fed(data) == pytest.approx([0, 0.5, 1, 1.5])


def test_an_array_input_takes_a_column_for_each_element():
    values = np.outer(TIMES, [1, 2, 3])
    for data in (lambda t: [t, 2 * t, 3 * t], (TIMES, values), values, pd.DataFrame(values, TIMES, list("abc"))):
        assert fed(data, "m.levels") == pytest.approx(values[:-1])


def test_the_columns_of_a_table_keep_their_units(tmp_path):
    (tmp_path / "t.csv").write_text("time [ms],torque [mN.m]\n0,1000\n500,2000\n")
    table = read_table(tmp_path / "t.csv")
    assert fed((table["time"], table["torque"])).tolist() == fed(table.values).tolist() == [1, 1, 2, 2]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (lambda time: 1 / (time - 0.5), "at t = 0.5 s: .*ZeroDivisionError"),
        (lambda time: None, "its function gives None"),
        (lambda time: [1, 2], "return a finite number"),
        (([0, 1], [1, math.nan]), "row 2 is nan"),
        (([1, 0], [1, 2]), "time goes back"),
        (([0, 1], [1, 2, 3]), "give one for each"),
        ([1, 2, 3], "not one value for each of the 4 steps"),
        (pd.Series([1, 2, 3]), "it has no times"),
        (pd.DataFrame({"time": [0, 1], "torque": ["a", "b"]}), "other than numbers"),
        (object(), "no array of real numbers"),
        (TIMES * 1j, "no array of real numbers"),
        (pd.Series(TIMES * 1j, TIMES), "other than numbers"),
        (np.ma.masked_equal(TIMES, 0.5), "row 3 is nan"),
        ((TIMES, np.ma.masked_equal(TIMES, 0.5)), "row 3 is nan"),
    ],
)
def test_unusable_data_is_refused_with_its_input(data, message):
    with pytest.raises(InputError, match=f'input "m.torque".*{message}'):
        fed(data)


def test_a_function_goes_into_a_sweep_but_not_into_a_file(tmp_path):
    check = {"expression": "lag.x", "measure": "final"}
    scenario = Scenario(stop=1, step=0.5, components={"lag": Lag}, inputs={"lag.u": lambda _: 1}, checks=[check])
    cases = sweep(scenario, grid={"lag.b": [1, 3]}, jobs=1).cases
    assert [case.verdicts[0].value for case in cases] == pytest.approx([1, 3 - 2 / math.e], rel=1e-5)
    with pytest.raises(InputError, match="given in Python"):
        scenario.save(tmp_path / "s.toml")
