"""Killed halfway, out of disk space, or twice at once: nothing is corrupted, and the next run works."""

import errno
import os
import subprocess
from pathlib import Path

import fmpy
import pytest

from fmusmith import InputError, SimulationError
from fmusmith_harness import Result, Scenario
from fmusmith_harness.results.recording import Recording
from specimens import Lag
from support import COMMAND, ROOT, command, wait_until

BUILD = [*COMMAND, "build", f"{ROOT / 'tests' / 'specimens.py'}:Lag", "--target", "host"]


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


def test_a_killed_run_leaves_nothing_that_looks_like_its_results(tmp_path):
    path = Scenario(stop=1, step=0.1, components={"lag": Lag}, record={"interval": 1.0}).save(tmp_path / "s.toml")
    assert command("run", path, "-o", tmp_path / "out")[0] == 0
    long = [*COMMAND, "run", path, "--set", "stop=1e6", "--set", "step=0.001", "--set", "record.interval=1000"]
    with subprocess.Popen(long, cwd=tmp_path, env=os.environ | {"TMPDIR": str(tmp_path)}) as killed:
        wait_until(lambda: not any((tmp_path / "out").iterdir()))
        killed.kill()
    assert command("run", path, "-o", tmp_path / "out")[0] == 0 and Result.load(tmp_path / "out").passed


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
    assert [path.name for path in tmp_path.iterdir()] == ["results.csv"]
