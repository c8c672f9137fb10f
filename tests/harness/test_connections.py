import math
from unittest import mock

import numpy as np
import pytest

from fmusmith import Input, InputError, Model, Output, read_table
from fmusmith_harness import Scenario
from specimens import Gain, Lag, Machine


class Gauges(Model):
    turn = Input(0.0, "deg")
    warmth = Input(0.0, "degF")
    spin = Input(0.0, "rad/s")
    vector = Input(0.0, size=4)
    echo = Output(size=7)
    pulses = Output("Hz")
    kelvin = Output("K", size=3)

    def equations(self):
        self.echo = [self.turn, self.warmth, self.spin, *self.vector]
        self.pulses = 1.0
        self.kelvin = [273.15, 373.15, 300.0]


def scenario(connections=None, **keys):
    keys = {"stop": 1.0, "step": 0.25, "components": {"machine": Machine, "gauges": Gauges}} | keys
    return Scenario(connections=connections or {}, **keys)


def test_units_gains_slices_and_constants():
    result = (
        scenario(
            {
                "gauges.turn": {"from": "machine.angle", "gain": 2, "offset": 1},
                "gauges.warmth": "gauges.kelvin[2]",
                "gauges.spin": {"from": "gauges.pulses", "convert": False},
                "gauges.vector[2:3]": "machine.mixed",
                "gauges.vector[4]": "machine.samples",
                "gauges.vector[1]": 7,
                "machine.levels": "gauges.kelvin",
            }
        )
        .changed(step=0.1)
        .run()
    )
    assert result["gauges.echo[1]"][:-1] == pytest.approx(2 * np.degrees(result["machine.angle"][:-1]) + 1)
    assert result["gauges.echo"][3, 1:] == pytest.approx([212, 1, 7, 200, 2 * 26.85, 4])
    assert result.notes == ["unconnected, and held at the start value: machine.torque, machine.enabled, machine.shift"]


@pytest.mark.parametrize(
    ("connections", "message"),
    [
        ({"machine.torque": "machine.angle"}, '"machine.torque" = "machine.angle": cannot convert rad to N.m'),
        ({"gauges.spin": "gauges.pulses"}, "cannot convert Hz to rad/s"),
        ({"machine.shift": "machine.angle"}, "cannot convert Real to Integer"),
        ({"machine.torque": "machine.lod"}, 'did you mean "load"?'),
        ({"Machine.torque": "machine.load"}, 'did you mean "machine"?'),
        ({"machine.load": "machine.torque"}, 'write "input" = "output"'),
        ({"machine.mass": "machine.load"}, "set it under parameters"),
        ({"gauges.vector": "machine.mixed"}, "2 elements cannot drive 4"),
        ({"gauges.vector[0]": 1}, "the elements run from vector[1] to vector[4]"),
        ({"gauges.vector": 1, "gauges.vector[2]": 2}, 'is driven by "gauges.vector" already'),
        ({"machine.shift": 9}, "shift must be at most 5"),
    ],
)
def test_a_wrong_connection_is_refused_with_the_remedy(connections, message):
    with pytest.raises(InputError) as caught:
        scenario(connections).run()
    assert message in str(caught.value)


def test_an_input_from_a_file_is_held_or_interpolated(tmp_path):
    (tmp_path / "drive.csv").write_text("Time;turn;other\n0;0;5\n0,5;1;6\n0,6;3;7\n")
    feed = {"file": tmp_path / "drive.csv"}
    inputs = {
        "gauges.turn": feed | {"unit": "rad", "interpolate": True},
        "gauges.vector[1:2]": feed | {"column": ["other", "turn"]},
    }
    result = scenario(inputs=inputs).run()
    assert result["gauges.echo[1]"][:4] == pytest.approx(np.degrees([0, 0.5, 1, 3]))
    assert result["gauges.echo[4:5]"][:4].tolist() == [[5, 0], [5, 0], [6, 1], [7, 3]]
    assert "holds its end values" in result.notes[0]
    for start in (-2, 1):
        with pytest.raises(InputError, match="runs from 0 to 0.6 s, wholly outside the run"):
            result.scenario.run(settings={"start": start, "stop": start + 1})
    (tmp_path / "other.csv").write_text("time,turn\n0,2\n")
    assert result.scenario.run(settings={"gauges.turn": tmp_path / "other.csv"})["gauges.echo[1]"][0] == math.degrees(2)


def test_tunable_parameters_change_on_time():
    keys = {"components": {"gain": {"model": Gain, "parameters": {"u": 1}}}}
    changes = [{"time": 0.6, "set": {"gain": {"u": 2}}}, {"time": 0.25, "set": {"gain.k": 5}}]
    assert list(scenario(changes=changes, **keys).run()["gain.y"]) == [1, 5, 5, 10, 10]
    with pytest.raises(InputError, match="declare it with tunable=True"):
        scenario(changes=[{"time": 0.5, "set": {"machine.mass": 1}}]).run()


def test_a_slower_component_holds_its_outputs_and_the_last_step_is_shorter():
    result = scenario(stop=1.1, components={"lag": {"model": Lag, "step": 0.5}}).run()
    assert list(result.time) == [0, 0.25, 0.5, 0.75, 1, 1.1]
    assert result["lag.x"] == pytest.approx([math.exp(-t) for t in (0, 0, 0.5, 0.5, 1, 1.1)])


def test_parameters_of_every_type_reach_the_fmu(tmp_path):
    (tmp_path / "weights.csv").write_text("10,20,30\n40,50,60\n")
    settings = {"gear": "HIGH", "label": "busy", "weights": str(tmp_path / "weights.csv"), "levels": 1, "angle": 0.1}
    result = scenario().run(settings={f"machine.{name}": value for name, value in settings.items()})
    assert [result[f"machine.{name}"][0] for name in ("mixed[1]", "mixed[2]", "is_idle", "angle")] == [30, 20, 0, 0.1]


def test_a_setting_replaces_a_constant_and_is_never_dropped():
    assert scenario({"gauges.turn": 2.5}).run(settings={"gauges.turn": 7})["gauges.echo[1]"][0] == 7
    with pytest.raises(InputError, match="also set as a parameter"):
        scenario({"gauges.turn": "machine.angle"}).run(settings={"gauges.turn": 7})
    with pytest.raises(InputError, match="has 2 x 3 elements, but the value has 3 x 2"):
        scenario().run(settings={"machine.weights": [[1, 4], [2, 5], [3, 6]]})


def test_a_setting_wins_over_the_elements_that_the_file_sets():
    gauges = {"model": Gauges, "parameters": {"vector": [1, 2, 3, 4], "vector[2]": 9}}
    result = scenario(components={"gauges": gauges}).run(settings={"gauges.vector": [5, 6, 7, 8]})
    assert list(result["gauges.echo[4:]"][0]) == [5, 6, 7, 8]


def test_a_table_is_read_once_and_each_of_its_values_checked(tmp_path):
    (tmp_path / "log.csv").write_text("time,turn,shift\n0,1,1\n0.5,1,1.5\n1,1,2\n")
    inputs = {name: {"file": tmp_path / "log.csv"} for name in ("gauges.turn", "machine.shift")}
    with (
        mock.patch("fmusmith_harness.planning.plan.read_table", wraps=read_table) as read,
        pytest.raises(InputError, match="shift must be a 32-bit integer, not 1.5"),
    ):
        scenario(inputs=inputs).run()
    assert read.call_count == 1


def test_the_units_that_a_file_states_are_converted(tmp_path):
    (tmp_path / "log.csv").write_text("time,speed\nms,rpm\n0,0\n1000,60\n")
    result = scenario(inputs={"gauges.spin": {"file": tmp_path / "log.csv", "interpolate": True}}).run()
    assert result["gauges.echo[3]"][2] == pytest.approx(math.pi)
