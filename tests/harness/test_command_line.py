import json
import subprocess
import sys
import xml.etree.ElementTree as ET

import numpy as np
import polars as pl
import pytest
from scipy.io import loadmat

from fmusmith_harness import Result, Scenario
from support import ROOT, command

LOOP = f"""
stop = 2.0
step = 0.01

[components.gain]
model = "{(ROOT / "tests" / "specimens.py").as_posix()}:Gain"
parameters = {{ k = -2.0 }}

[components.lag]
model = "specimens:Lag"

[connections]
gain.u = "lag.x"
"lag.u" = "gain.y"

[[checks]]
name = "<b>settles</b>"
expression = "abs(lag.x)"
after = 1.5
max = 0.02
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "loop.toml").write_text(LOOP)
    return tmp_path


def test_a_run_leaves_its_results_in_every_format(folder):
    status, printed = command("run", "loop.toml", "--format", "parquet", "--format", "mat", "--junit", "junit.xml")
    assert status == 0 and "pass  <b>settles</b>" in printed
    assert (folder / "out" / "results.csv").read_text().startswith("time,gain.y,lag.x\n0.0,-2.0,1.0\n0.01,")
    table = pl.read_csv(folder / "out" / "results.csv")
    assert table["lag.x"].to_numpy() == pytest.approx((3 * np.exp(-0.01) - 2) ** np.arange(201))
    assert table.equals(pl.read_parquet(folder / "out" / "results.parquet"))
    assert loadmat(folder / "out" / "results.mat", simplify_cells=True)["lag"]["x"].tolist() == table["lag.x"].to_list()
    assert ET.parse(folder / "junit.xml").find("testsuite").attrib.items() >= {"tests": "2", "failures": "0"}.items()
    record = json.loads((folder / "out" / "run.json").read_text())
    assert record["parameters"]["gain.k"] == -2 and len(record["provenance"]["components"]["lag"]["sha256"]) == 64
    page = (folder / "out" / "report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;settles" in page and "<b>settles" not in page and "Connection diagram" in page
    assert "src=" not in page and 'href="http' not in page


def test_a_failed_check_gives_1_and_a_divergence_3_with_its_own_files(folder):
    assert command("run", "loop.toml", "--set", "gain.k=0", "--format", "mat")[0] == 1
    status, printed = command("run", "loop.toml", "--set", "gain.k=1e9", "--junit", "junit.xml")
    assert status == 3 and "diverges" in printed and "results up to here are in" in printed
    assert not (folder / "out" / "results.mat").exists()
    result = Result.load("out")
    assert 0.3 < result.time[-1] < 0.5 and not result.passed
    assert ET.parse(folder / "junit.xml").find(".//error") is not None


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("stop =", "stpo =", 'loop.toml: the key "stpo" is unknown; did you mean "stop"?'),
        ("stop = 2.0", "", '"stop" is missing'),
        ("stop = 2.0", "stop = 2,0", "line 2"),
        ("stop = 2.0", "stop = 1e30", "the limit is 1e+09"),
        ("stop = 2.0", "stop = nan", "finite"),
        ("stop = 2.0", "stop = 2\nformat = 2", "upgrade fmusmith"),
        ("step = 0.01", "step = -1", "step: it should be greater than 0"),
        ("max = 0.02", "max = 0.02\nmethod = 'jacobi'", "move it above the first [table]"),
        ("k = -2.0", "kk = -2.0", 'component "gain": Gain has no variable "kk"; did you mean "k"?'),
        ("k = -2.0", "y = 1", "y is computed by the model"),
        ("specimens.py", "specimen.py", 'no such file; did you mean "specimens.py"?'),
        ("specimens:Lag", "specimens:Lagg", 'did you mean "Lag"?'),
        ("stop = 2.0", "stop =\u00a02.0", r"in 'stop =\xa02.0'"),
        ('"lag.u" =', '"gain.u" =', '"gain.u" is given twice'),
        ("[[checks]]", '[[plots]]\nsignals = "lag.x"\nx = ["time", "time"]\n[[checks]]', "one for each of `signals`"),
        pytest.param("max = 0.02", "max = " + "[" * 5000, "loop.toml", id="brackets"),
        pytest.param("max = 0.02", "max = " + "9" * 5000, "loop.toml", id="digits"),
        pytest.param("gain.u", "a." * 2000 + "u", "more than 32 parts", id="dots"),
    ],
)
def test_bad_input_gives_2_with_place_cause_and_remedy(folder, old, new, message):
    (folder / "loop.toml").write_text(LOOP.replace(old, new))
    status, printed = command("run", "loop.toml")
    assert status == 2 and message in printed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run lop.toml", 'did you mean "loop.toml"?'),
        ("run loop.toml --set gian.k=1", 'did you mean "gain"?'),
        ("run loop.toml --set gain.k", "write NAME=VALUE"),
        ("run loop.toml --set gain.k=1,5", "k takes one number, not 2; write it with a decimal point"),
        ("run loop.toml --backend pyhton", "'native' or 'python'"),
        ("run loop.toml -o loop.toml", "cannot be written"),
        ("run loop.toml --set stop=1e6 --format mat", "a .mat file holds 2 GiB"),
        ("sweep loop.toml --grid gain.k=0:0.1:1", "write first:last:count"),
        ("sweep loop.toml --grid gain.k=1;2", "'1;2' is not a number"),
        ("sweep loop.toml --random gain.k=unifrom:1,2", 'did you mean "uniform"?'),
        ("sweep loop.toml --random gain.k=uniform:1", "give two numbers"),
        ("sweep loop.toml --random gain.k=uniform:-1e308,1e308", "the ends are too large"),
        ("build specimens:Lag --target windows", "there is no target"),
        ("copy simpro", "there is no bundled scenario"),
        ("info loop.toml", "not a zip archive"),
        ("compare . .", "name a folder that a run has written"),
    ],
)
def test_a_wrong_argument_gives_2(folder, arguments, message):
    status, printed = command(*arguments.split())
    assert status == 2 and message in printed


def test_a_scenario_saved_on_windows_or_from_python_is_the_same(folder):
    clean = Scenario.load("loop.toml")
    (folder / "windows.toml").write_bytes(b"\xef\xbb\xbf" + LOOP.replace("\n", "\r\n").encode())
    assert Scenario.load("windows.toml").model_dump() == clean.model_dump()
    moved = Scenario.load(clean.changed({"gain.k": -3}).save(folder / "deeper" / "copy.toml"))
    assert moved.run()["gain.y"][0] == -3


def test_check_step_reports_the_first_order_error_of_the_coupling(folder):
    status, printed = command("run", "loop.toml", "--check-step")
    steps = np.arange(200)
    gap = np.abs((3 * np.exp(-0.01) - 2) ** steps - (3 * np.exp(-0.005) - 2) ** (2 * steps)).max()
    assert status == 0 and f"lag.x   {gap:.3g}" in printed


def test_two_runs_are_compared_in_one_report(folder):
    command("run", "loop.toml", "-o", "soft", "--set", "gain.k=-1")
    assert command("compare", "soft", "loop.toml")[0] == 0
    page = (folder / "comparison.html").read_text(encoding="utf-8")
    assert "soft: lag.x" in page and "loop: lag.x" in page and "<td>-1</td><td>-2</td>" in page


def test_results_serve_python(folder):
    import matplotlib

    matplotlib.use("agg")
    result = Scenario.load("loop.toml").run()
    assert not (folder / "out").exists()
    assert result.to_pandas().loc[0.0].to_dict() == {"gain.y": -2, "lag.x": 1}
    assert result.plot("2 * lag.x").axes[0].lines[0].get_ydata()[0] == 2
    assert result._repr_html_().startswith("<iframe")


def test_build_and_info(folder):
    arguments = (
        "build",
        "specimens:Machine",
        "-o",
        "fmus",
        "--target",
        "host",
        "--set",
        "mass=2",
        "--set",
        "gear=HIGH",
    )
    assert command(*arguments)[0] == 0
    lines = {line.split()[0]: line.split() for line in command("info", "fmus/Machine.fmu")[1].splitlines() if line}
    assert lines["mass"][:5] == ["mass", "parameter", "Real", "kg", "2.0"] and "HIGH" in lines["gear"]


def test_a_bundled_scenario_is_listed_and_copied_without_overwriting(folder):
    assert "simpro-tracking" in command("list")[1]
    assert command("copy", "simpro-step")[0] == command("copy", "simpro-step")[0] == 0
    assert Scenario.load("simpro-step.toml").model_dump() == Scenario.load("simpro-step").model_dump()
    (folder / "simpro-step.toml").write_text("mine")
    assert command("copy", "simpro-step")[0] == 2 and (folder / "simpro-step.toml").read_text() == "mine"


def test_help_imports_nothing_heavy():
    script = "import sys; from fmusmith_harness.cli.application import application; application('--help')"
    script += "; print({'numpy', 'casadi', 'pydantic', 'rich'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_pytest_collects_each_check_as_a_test(folder):
    text = LOOP.replace("specimens:Lag", f"{(ROOT / 'tests' / 'specimens.py').as_posix()}:Lag")
    (folder / "test_loop.toml").write_text(text + '[[checks]]\nname = "stays high"\nexpression = "lag.x > 0.5"')
    done = subprocess.run([sys.executable, "-m", "pytest", "-q"], capture_output=True, text=True, check=False)
    assert "1 failed, 1 passed" in done.stdout and "false at t = 0.23 s" in done.stdout
