import json
import re
import xml.etree.ElementTree as ET

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import loadmat

from fmusmith import InputError
from fmusmith_harness import Result, Scenario
from fmusmith_harness.reports.chart import Chart, Line
from fmusmith_harness.reports.plots import check_chart, signal_chart
from fmusmith_harness.reports.report import drawn
from specimens import Lag, Machine


def decay(**keys):
    return Scenario(**{"stop": 1, "step": 0.1, "components": {"lag": Lag}} | keys)


def test_an_array_is_in_the_order_of_its_indices_however_it_was_recorded(tmp_path):
    components = {"m": {"model": Machine, "parameters": {"levels": [1, 2, 3]}}}
    scenario = decay(components=components, record={"signals": ["m.levels[3]", "m.levels"]})
    result = scenario.run(tmp_path, formats=("mat",))
    assert list(result["m.levels"][0]) == [1, 2, 3] and list(result["m.levels[2:]"][0]) == [2, 3]
    assert list(loadmat(tmp_path / "results.mat", simplify_cells=True)["m"]["levels"][0]) == [1, 2, 3]
    with pytest.raises(InputError, match=re.escape("there is no m.levels[2:9]")):
        result["m.levels[2:9]"]


def test_a_saved_result_leaves_no_rows_of_the_one_before(tmp_path):
    decay().run(tmp_path, formats=("parquet",))
    decay().run(settings={"lag.x": 7, "record.signals": "lag.x,lag.u"}).save(tmp_path)
    assert list(Result.load(tmp_path).recording.rows()[0]) == [0, 7, 0]


@pytest.mark.parametrize(
    "change", [lambda text: text + ",\n,\n", lambda text: text.replace(",", ";").replace(".0", ",0")]
)
def test_a_result_comes_back_from_a_spreadsheet_and_from_an_earlier_version(tmp_path, change):
    decay(step=1, components={"lag": {"model": Lag, "parameters": {"a": 0}}}).run(tmp_path)
    (tmp_path / "results.csv").write_text(change((tmp_path / "results.csv").read_text()))
    saved = json.loads((tmp_path / "run.json").read_text())
    (tmp_path / "run.json").write_text(
        json.dumps(saved | {"plots": [{"title": "", "signals": ["lag.x"], "x": "time"}]})
    )
    result = Result.load(tmp_path)
    assert result.recording.rows().tolist() == [[0, 1], [1, 1]] and result.plots[0].across == ["time"]


def test_each_path_may_have_its_own_x(tmp_path):
    plots = [{"signals": ["lag.x", "2 * time"], "x": x} for x in (["time", "-lag.x"], "lag.x")]
    decay(plots=plots).run(tmp_path)
    result = Result.load(tmp_path)
    driven, planned = signal_chart(result.plots[0], [("", result)]).lines
    assert driven.y == pytest.approx(np.exp(-driven.x)) and planned.x == pytest.approx(-np.exp(-planned.y / 2))
    assert (tmp_path / "report.html").read_text(encoding="utf-8").count("<figure>") == 2


def test_scales_are_equal_only_where_the_units_are():
    plots = [{"signals": signal, "x": "m.torque"} for signal in ("m.load", "m.angle")]
    result = decay(components={"m": Machine}, plots=plots).run()
    assert [signal_chart(plot, [("", result)]).is_path for plot in result.plots] == [True, False]


def test_a_checks_plot_shows_a_short_window_in_full_and_a_spike_is_never_lost():
    check = {"expression": "lag.x", "after": 0.5, "before": 0.5005, "max": 1}
    result = decay(step=1e-5, checks=[check], plots=[{"signals": "abs(time - 0.12345) < 1e-7"}]).run()
    assert check_chart(result.plan.criteria[0], result).lines[0].x == pytest.approx(np.linspace(0.5, 0.5005, 51))
    (line,) = signal_chart(result.plots[0], [("", result)]).lines
    assert len(line.x) < 2000 and list(line.x[line.y == 1]) == [0.12345]


@settings(max_examples=40)
@given(st.lists(st.floats(), max_size=3), st.sampled_from([0, 1, 101_325]), st.booleans())
def test_any_values_can_be_drawn(values, level, is_path):
    values = np.array(values, float) + level
    chart = Chart("<&>", lines=[Line(np.arange(len(values), dtype=float), values, "red")], is_path=is_path)
    assert not re.search(r"\b(nan|inf)\b", ET.tostring(ET.fromstring(drawn(chart)["svg"]), "unicode"))
