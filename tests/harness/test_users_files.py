"""No command replaces a file that fmusmith did not write, one that has been changed since, or one of its inputs."""

import json
import os
import shutil
import zipfile
from pathlib import Path

import polars as pl
import pytest

from fmusmith import InputError
from fmusmith_harness import Result, Scenario, compare
from specimens import Lag
from support import command

BUILD = "build specimens:Lag --target host"
SWEEP = "sweep s.toml --grid lag.a=-1,-2 -j 1"
SSP = "ssp s.toml --target host -o"
READER = """
import numpy as np
from fmusmith import Model, Output

class Reader(Model):
    y = Output()

    def equations(self):
        self.y = np.loadtxt("out/results.csv", delimiter=",", skiprows=1)[0, 1]
"""


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    """A folder with the output of each command."""
    folder = tmp_path_factory.mktemp("earlier")
    Scenario(stop=1, step=0.5, components={"lag": "specimens:Lag"}).save(folder / "s.toml")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for line in (SWEEP, "run s.toml --format mat --format parquet --junit j.xml", "compare out out", BUILD):
            assert command(*line.split())[0] == 0
        for line in (f"{SSP} s.ssp", "map --seed 1 -o m.toml", "copy simpro-step"):
            assert command(*line.split())[0] == 0
    return folder


@pytest.fixture(autouse=True)
def folder(earlier, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(earlier, tmp_path / "copy"))


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_refused(line, message):
    """And before any FMU is started."""
    before = contents()
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr("fmusmith_harness.master.run.Run.advance")
        status, printed = command(*line.split())
    assert status == 2 and message in printed and contents() == before


WRITES = [
    ("run s.toml", "out/results.csv"),
    ("run s.toml", "out/report.html"),
    ("run s.toml", "out/run.json"),
    ("run s.toml --format mat", "out/results.mat"),
    ("run s.toml --junit j.xml", "j.xml"),
    (SWEEP, "out/sweep.csv"),
    (SWEEP, "out/report.html"),
    ("compare s.toml s.toml", "comparison.html"),
    ("simpro -o comparison.html", "comparison.html"),
    ("map --seed 2 -o m.toml", "m.toml"),
    ("copy simpro-step", "simpro-step.toml"),
    ("replay log.csv", "out/results.csv"),
]


@pytest.mark.parametrize(
    ("line", "name"), [*WRITES, (SWEEP, "out/sweep.journal"), (f"{SSP} s.ssp", "s.ssp"), (BUILD, "Lag.fmu")]
)
def test_a_file_of_the_users_is_not_replaced(line, name):
    Path(name).write_text("mine")
    assert_refused(line, "it would be lost")


@pytest.mark.parametrize(("line", "name"), WRITES)
def test_an_output_that_was_changed_is_the_users(line, name):
    Path(name).write_bytes(Path(name).read_bytes().replace(b"0", b"1", 1))
    assert_refused(line, "it would be lost")


@pytest.mark.parametrize(("line", "name"), [(f"{SSP} s.ssp", "s.ssp"), (BUILD, "Lag.fmu")])
def test_an_archive_that_was_added_to_is_the_users(line, name):
    with zipfile.ZipFile(name, "a") as archive:
        archive.writestr("resources/mine.txt", "mine")
    assert_refused(line, "it would be lost")


def test_a_vendors_fmu_of_the_same_name_is_not_replaced(vendor):
    shutil.copy(vendor, "Lag.fmu")
    assert_refused(BUILD, "Lag.fmu: it would be lost")


@pytest.mark.parametrize("line", [SWEEP, "compare out out", BUILD, f"{SSP} s.ssp", "map --seed 2 -o m.toml"])
def test_its_own_output_is_replaced_also_after_a_move(line):
    assert command(*line.split())[0] == 0
    assert not list(Path().rglob(".*"))


def test_the_files_of_version_0_2_are_replaced():
    """It wrote the same, but for the hashes."""
    record = json.loads(Path("out/run.json").read_text())
    del record["files"]
    Path("out/run.json").write_text(json.dumps(record))
    Path("out/sweep.json").unlink()
    for name, end in (("out/report.html", "\n<!-- fmusmith"), ("j.xml", "<!-- fmusmith")):
        Path(name).write_bytes(Path(name).read_bytes().rpartition(end.encode())[0])
    assert Result.load("out").passed
    os.utime("out/results.csv", (2e9, Path("out/run.json").stat().st_mtime + 3600))
    assert_refused("run s.toml", "results.csv: it would be lost")
    os.utime("out/results.csv", (0, 0))
    assert command("run", "s.toml", "--junit", "j.xml")[0] == command(*SWEEP.split())[0] == 0
    assert [path.name for path in Path("out").glob("results.*")] == ["results.csv"]


def test_the_users_files_in_other_formats_stay_and_are_not_taken_for_the_runs():
    Path("out/results.mat").write_text("mine")
    pl.DataFrame({"time": [0.0], "lag.x": [99.0]}).write_parquet("out/results.parquet")
    assert command("run", "s.toml")[0] == 0
    Result.load("out").save("out")
    assert Result.load("out")["lag.x"][0] == 1
    assert Path("out/results.mat").read_text() == "mine" and pl.read_parquet("out/results.parquet")["lag.x"][0] == 99


@pytest.mark.parametrize(
    "keys",
    [
        {"checks": [{"expression": "lag.x", "reference": "out/results.csv", "max": 1}]},
        {"checks": [{"expression": "lag.x", "reference": "link.csv", "max": 1}]},
        {"inputs": {"lag.u": {"file": "linked/../out/results.csv"}}},
        {"components": {"reader": "reader.py:Reader"}},
    ],
)
def test_a_run_does_not_replace_what_it_reads(keys):
    Path("link.csv").symlink_to("out/results.csv")
    Path("linked").symlink_to("out")
    Path("reader.py").write_text(READER)
    scenario = Scenario.load("s.toml").changed(**keys)
    scenario.save("r.toml")
    assert_refused("run r.toml -o linked", "results.csv: this is an input")
    with pytest.raises(InputError, match="this is an input"):
        scenario.run().save("out")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{SSP} ./s.toml", "this is an input"),
        ("ssp s.ssp -o s.ssp", "this is an input"),
        ("run s.toml --junit s.toml", "this is an input"),
        ("run s.toml -o new --junit new/report.html", "the run's results go there"),
        ("run s.toml --junit out", "out is no plain file"),
        ("compare out s.toml -o out/report.html", "this is an input"),
        ("map m.toml --seed 3 -o m.toml", "this is an input"),
        ("map --seed 3 -o s.toml", "it would be lost"),
        ("replay out/results.csv", "this is an input"),
        ("sweep s.toml --grid lag.x=out/sweep.csv,", "this is an input"),
    ],
)
def test_no_command_replaces_its_input(line, message):
    assert_refused(line, message)


def test_python_keeps_to_the_same_rules():
    Path("mine.toml").write_text("# mine")
    scenario, result, before = Scenario(stop=1, step=1, components={"lag": Lag}), Result.load("out"), contents()
    for write in (lambda: scenario.save("mine.toml"), lambda: compare(result, result, "out/report.html")):
        with pytest.raises(InputError, match="choose another place"):
            write()
    assert contents() == before
    assert Scenario.load(scenario.save("mine.toml", overwrite=True)).step == 1
