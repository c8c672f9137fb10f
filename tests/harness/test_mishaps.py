"""Killed halfway, out of disk space, or twice at once: nothing is corrupted, and the next run works."""

import errno
import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import fmpy
import polars as pl
import pytest

from fmusmith import InputError, SimulationError
from fmusmith_harness import Result, Scenario
from fmusmith_harness.results.files import run_folder
from fmusmith_harness.results.recording import Recording
from specimens import Lag
from support import COMMAND, ROOT, command, wait_until

BUILD = [*COMMAND, "build", f"{ROOT / 'tests' / 'specimens.py'}:Lag", "--target", "host"]
ENDLESS = ["--set", "stop=1e6", "--set", "step=0.001", "--set", "record.interval=1000"]
RESULTS = ["report.html", "results.csv", "run.json"]


def test_two_builds_at_once_finish_what_a_killed_one_began(tmp_path):
    options = {"cwd": tmp_path, "env": os.environ | {"FMUSMITH_CACHE": str(tmp_path), "TMPDIR": str(tmp_path)}}
    with subprocess.Popen(BUILD, stderr=subprocess.PIPE, **options) as killed:
        assert b"compiling" in killed.stderr.readline()
        killed.kill()
    assert not (tmp_path / "Lag.fmu").exists()
    both = [subprocess.Popen(BUILD, stderr=subprocess.PIPE, **options) for _ in range(2)]
    assert sum(b"compiling" in process.communicate()[1] for process in both) == 1
    assert [process.returncode for process in both] == [0, 0]
    assert fmpy.simulate_fmu(tmp_path / "Lag.fmu", stop_time=1)["x"][-1] == pytest.approx(0.36787944)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """With a scenario that has run into `out`, and `tmp` as the system's temporary folder."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    Scenario(stop=1, step=0.1, components={"lag": Lag}, record={"interval": 1.0}).save("s.toml")
    assert command("run", "s.toml")[0] == 0
    return tmp_path


def names(folder):
    return sorted(path.name for path in Path(folder).iterdir())


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM, signal.SIGHUP])
def test_a_run_keeps_others_out_and_its_end_leaves_whole_results(folder, ending):
    with subprocess.Popen([*COMMAND, "run", "s.toml", *ENDLESS, "-o", "new"]) as running:
        try:
            wait_until(lambda: list(folder.glob("new/.*lock")))
            status, printed = command("sweep", "s.toml", "-o", "new", "--grid", "lag.a=1,2")
        finally:
            running.send_signal(ending)
    assert status == 2 and "another run or sweep is writing here" in printed
    if ending != signal.SIGKILL:
        assert running.returncode == 130 and "interrupted" in Result.load("new").failure and names("tmp") == []
    assert command("run", "s.toml", "-o", "new")[0] == 0
    assert names("new") == RESULTS and names("tmp") == []


def test_a_killed_sweep_leaves_the_earlier_table_and_no_worker(folder):
    assert command("sweep", "s.toml", "--grid", "lag.a=-1,-2")[0] == 0
    table = Path("out/sweep.csv").read_text()
    sweeping = [*COMMAND, "sweep", "s.toml", *ENDLESS, "--grid", "lag.a=-1,-2", "-j", "2"]
    with subprocess.Popen(sweeping, stderr=subprocess.PIPE) as killed:
        wait_until(lambda: len(list(folder.glob("tmp/*/*/binaries"))) == 2)
        killed.kill()
        # The workers hold the same pipe, which ends with the last of them.
        killed.communicate(timeout=60)
    assert Path("out/sweep.csv").read_text() == table and Result.load("out").passed
    assert command("run", "s.toml")[0] == 0 and names("tmp") == []


def test_a_folder_as_it_is_at_any_moment_of_a_save_opens_as_the_earlier_result_or_the_new(folder, monkeypatch):
    scenario, moments = Scenario.load("s.toml"), []
    scenario.run("out", formats=("csv", "parquet"))

    def copying(action):
        def act(*arguments, **options):
            moments.append(shutil.copytree("out", f"moment{len(moments)}"))
            return action(*arguments, **options)

        return act

    with monkeypatch.context() as patch:
        for name in ("rename", "replace", "rmdir"):
            patch.setattr(os, name, copying(getattr(os, name)))
        scenario.run("out", settings={"lag.x": 7})
    starts = []
    for moment in moments:
        result = Result.load(moment)
        starts.append(result.parameters.get("lag.x", 1))
        assert result["lag.x"][0] == pl.read_csv(f"{moment}/results.csv")["lag.x"][0] == starts[-1]
        with run_folder(Path(moment), ("csv",), ()):
            pass
        assert names(moment) == sorted(RESULTS + ["results.parquet"] if starts[-1] == 1 else RESULTS)
    assert starts == sorted(starts) and starts.count(1) > 4 and starts.count(7) > 3


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_a_compiler_and_what_it_started_end_with_the_build(tmp_path, ending):
    os.mkfifo(pipe := tmp_path / "pipe")
    script = (
        "from fmusmith.support.children import *\nwith child_threads() as pool:\n"
        f"    pool.submit(run_child, ['sh', '-c', 'sleep 100 > {pipe}; true'])"
    )
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.DEVNULL) as build, pipe.open() as stream:
        build.send_signal(ending)
        assert select.select([stream], [], [], 60)[0]


def full(*_, **__):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_a_full_disk_is_named_and_what_was_recorded_is_kept(tmp_path, monkeypatch):
    scenario, append = Scenario(stop=100, step=0.1, components={"lag": Lag}), Recording.append
    with monkeypatch.context() as patch:
        patch.setattr(Recording, "append", lambda self, rows: full() if self.length else append(self, rows))
        with pytest.raises(SimulationError, match="cannot record .No space left") as caught:
            scenario.run()
    assert caught.value.result["lag.x"][0] == 1 and not caught.value.result.passed
    monkeypatch.setattr(Path, "write_text", full)
    with pytest.raises(InputError, match="cannot be written .No space left"):
        scenario.run(tmp_path)
    assert names(tmp_path) == []
