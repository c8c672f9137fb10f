"""The units that a file states reach the variables that its numbers are given to."""

import copy
import pickle
from math import pi

import numpy as np
import pytest

from fmusmith import InputError, Model, Output, Parameter, read_table, simulate


@pytest.fixture
def curve(tmp_path):
    (tmp_path / "curve.csv").write_text("speed [rpm],torque [kN.m]\n30,2\n60,1\n")
    return read_table(tmp_path / "curve.csv")


def echo(default, unit, **keywords):
    class Echo(Model):
        given = Parameter(default, unit, **keywords)
        y = Output(size=np.shape(default) or None)

        def equations(self):
            self.y = self.given

    return Echo


def value_of(model, **parameters):
    return simulate(model, 1, 1, parameters=parameters)["y"][0]


def scaled_in_place(curve):
    values = curve.values
    values[:, 0] *= pi / 30
    return values[:, 0]


@pytest.mark.parametrize(
    "speeds",
    [
        lambda curve: curve["speed"],
        lambda curve: curve.values[:, 0],
        lambda curve: next(iter(curve.values.T)),
        lambda curve: curve[0].astype(float).copy().reshape(-1),
        lambda curve: curve[0].tolist(),
        lambda curve: [curve[0][0], curve[0].max()],
        lambda curve: np.sort(np.flip(curve[0])),
        lambda curve: np.append(curve[0][:1], 2 * pi),
        lambda curve: np.column_stack([curve[1], curve[0]])[:, 1],
        lambda curve: pickle.loads(pickle.dumps(copy.deepcopy(curve[0]))),
        lambda curve: pickle.loads(pickle.dumps(copy.deepcopy(list(curve[0])))),
        lambda curve: curve.in_unit("speed", "rad/s"),
        lambda curve: curve["speed"] * pi / 30,
        scaled_in_place,
    ],
)
def test_a_default_from_a_file_is_converted_exactly_once(curve, speeds):
    assert value_of(echo(speeds(curve), "rad/s")) == pytest.approx([pi, 2 * pi])


def test_the_numbers_of_a_table_stay_as_the_file_has_them(curve):
    assert curve.values.tolist() == [[30, 2], [60, 1]] and np.interp(45, curve["speed"], curve["torque"]) == 1.5
    assert list(value_of(echo(curve["speed"], "rpm"))) == list(value_of(echo(curve["speed"], ""))) == [30, 60]


def test_a_single_number_and_an_element_are_converted(curve):
    assert value_of(echo(curve["torque"][0], "N.m")) == 2000
    assert list(value_of(echo([0, 0], "N.m"), **{"given[2]": curve["torque"][1]})) == [0, 1000]


def test_each_column_of_a_matrix_is_found_by_name_and_has_its_own_unit(curve):
    model = echo(np.zeros((2, 2)), ("N.m", "rad/s"), columns=("torque", "speed"))
    assert value_of(model, given=curve.source) == pytest.approx(np.array([[2000, pi], [1000, 2 * pi]]))


def test_bounds_hold_for_the_converted_numbers(curve):
    assert value_of(echo(curve["speed"], "rad/s", max=7))[1] == pytest.approx(2 * pi)


def test_a_column_of_another_quantity_is_refused(curve):
    with pytest.raises(InputError, match="curve.csv: column 2: cannot convert kN.m to rad/s"):
        value_of(echo(np.zeros((2, 2)), "rad/s"), given=curve.source)


def test_a_maps_corner_may_state_the_units_of_both_axes(tmp_path):
    (tmp_path / "map.csv").write_text("speed [rpm]/torque [N.m],0,10\n30,1,2\n60,3,4\n")
    table = read_table(tmp_path / "map.csv")
    assert value_of(echo(table[0], "rad/s")) == pytest.approx([pi, 2 * pi])
    assert value_of(echo(table.values[:, 1:], "g/s")).tolist() == [[1, 2], [3, 4]] and table.names[1:] == ("0", "10")
