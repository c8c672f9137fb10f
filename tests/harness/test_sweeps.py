import math
import os
import signal
import socket
import subprocess
import sys
from types import SimpleNamespace

import polars as pl
import pytest

from fmusmith import InputError
from fmusmith_harness import Scenario, sweep
from fmusmith_harness.spec.schema import Sweep
from fmusmith_harness.studies.sweeps.cases import list_cases
from fmusmith_models.blocks import Sine
from specimens import Lag
from support import COMMAND, command, wait_until

FINAL = {"name": "final", "expression": "lag.x", "measure": "final", "max": 0.5}


@pytest.fixture
def decay():
    return Scenario(stop=1, step=0.01, components={"lag": Lag}, checks=[FINAL])


def test_a_grid_and_random_draws_give_one_table_and_a_report(decay, tmp_path):
    decay.save(tmp_path / "decay.toml")
    arguments = ("--grid", "lag.a=-2:0:3", "--grid", "stop=1,2", "--random", "lag.x=uniform:0.9,1.1", "--samples", "4")
    status, printed = command("sweep", tmp_path / "decay.toml", "-o", tmp_path, *arguments)
    table = pl.read_csv(tmp_path / "sweep.csv")
    assert status == 1 and "16 of 24 cases passed" in printed
    expected = table["lag.x"] * (table["lag.a"] * table["stop"]).exp()
    assert table["final"].to_list() == pytest.approx(expected.to_list())
    assert table["outcome"].to_list() == ["pass" if value <= 0.5 else "fail" for value in expected]
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Envelopes" in page and f"case {table['case'][table['final'].arg_max()]}" in page


def test_draws_depend_on_the_seed_alone():
    law = {"a": {"normal": [1, 2]}}
    first = list_cases(Sweep(random=law, samples=5, seed=3))
    longer = list_cases(Sweep(random=law | {"b": {"integers": [1, 2]}}, samples=50, seed=3))
    assert [case["a"] for case in first] == [case["a"] for case in longer[:5]]
    assert {case["b"] for case in longer} == {1, 2} and first != list_cases(Sweep(random=law, samples=5, seed=4))


def test_a_slip_is_refused_before_any_case_runs(decay):
    with pytest.raises(InputError, match='did you mean "a"'):
        sweep(decay, grid={"lag.aa": [1]})
    with pytest.raises(InputError, match="the limit is 1000000"):
        sweep(decay, grid={"lag.a": range(2000), "lag.b": range(2000)})
    with pytest.raises(InputError, match="with 50 settings and checks, the limit is 100000 cases"):
        sweep(decay.changed(checks=[FINAL] * 49), grid={"lag.a": range(100_001)})


def test_a_sweep_or_a_run_that_the_disk_cannot_hold_is_refused(decay, tmp_path, monkeypatch):
    decay.run()
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(InputError, match="the journal needs"):
        sweep(decay, tmp_path, grid={"lag.a": [1, 2]})
    with pytest.raises(InputError, match="recording needs"):
        decay.run()
    # 101 rows of two numbers take 1.6 kB as they are recorded, and over 2 kB more as text.
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=3000))
    assert decay.run().passed
    with pytest.raises(InputError, match="recording needs"):
        decay.run(tmp_path / "new")


def test_the_envelopes_span_the_longest_case(decay):
    result = sweep(decay, grid={"stop": [1, 3]}, jobs=1)
    assert result.times[-1] == 3 and result.lowest[0, -1] == pytest.approx(math.exp(-3))


def test_the_envelopes_hold_an_oscillation_that_is_faster_than_their_times():
    hum = Scenario(stop=19.9, step=0.005, components={"hum": Sine(frequency=50.0)})
    result = sweep(hum, grid={"hum.amplitude": [1, 2]}, jobs=1)
    assert result.lowest == pytest.approx(-2) and result.highest == pytest.approx(2)


def test_a_resumed_sweep_sees_an_edited_table(decay, tmp_path):
    for start in (2, 5):
        (tmp_path / "start.txt").write_text(f"{start}")
        (case,) = sweep(decay, tmp_path, grid={"lag.x": [str(tmp_path / "start.txt")]}).cases
        assert case.metrics["final"] == pytest.approx(start / math.e)


def test_the_file_of_an_input_is_varied_from_the_working_folder(decay, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for level in (0, 1):
        (tmp_path / f"{level}.csv").write_text(f"time,u\n0,{level}\n1,{level}\n")
    decay.changed(inputs={"lag.u": {"file": tmp_path / "0.csv"}}).save(tmp_path / "elsewhere" / "fed.toml")
    command("sweep", "elsewhere/fed.toml", "--grid", "lag.u=0.csv,1.csv")
    assert pl.read_csv("out/sweep.csv")["final"].to_list() == pytest.approx([1 / math.e, 1])
    assert pl.read_csv("out/sweep.csv")["lag.u"].to_list() == ["0.csv", "1.csv"]
    assert str(tmp_path) not in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_a_case_that_fails_hangs_or_crashes_costs_only_itself(vendor):
    scenario = Scenario(stop=1, step=0.1, timeout=1, components={"vendor": vendor})
    result = sweep(scenario, grid={"vendor.fault": [0, 1, 0, 2, 0, 7, 0, math.inf, 0]}, jobs=1)
    assert [case.outcome for case in result.cases] == ["pass", "error"] * 4 + ["pass"]
    for case, cause in zip(
        result.cases[1::2], ("t = 0.5 s: vendor: it crashed", "it hangs", "licence", "must be finite")
    ):
        assert cause in case.failure


@pytest.mark.parametrize("ending", [signal.SIGINT, getattr(signal, "SIGKILL", signal.SIGTERM)])
def test_an_interrupted_sweep_resumes_and_a_changed_one_starts_again(decay, tmp_path, ending):
    slow = decay.changed(step=2e-6, sweep={"grid": {"lag.a": [-1 - index / 10 for index in range(24)]}})
    slow.save(tmp_path / "slow.toml")
    journal = tmp_path / "out" / "sweep.journal"
    process = subprocess.Popen(
        [*COMMAND, "sweep", "slow.toml", "-j", "1"], cwd=tmp_path, env=os.environ | {"TMPDIR": str(tmp_path)}
    )
    wait_until(lambda: journal.exists() and journal.stat().st_size)
    process.send_signal(ending)
    assert process.wait(60) in (130, -ending)
    status, printed = command("sweep", tmp_path / "slow.toml", "-o", tmp_path / "out")
    table = pl.read_csv(tmp_path / "out" / "sweep.csv")
    assert status == 0 and "resuming" in printed
    assert table["final"].to_list() == pytest.approx(table["lag.a"].exp().to_list()) and len(table) == 24
    assert "resuming" not in command("sweep", tmp_path / "slow.toml", "-o", tmp_path / "out", "--set", "step=0.1")[1]


def test_a_cluster_whose_workers_share_no_disk_gives_the_same_table(decay, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    dask, address = [sys.executable, "-m", "dask"], f"tcp://127.0.0.1:{port}"
    quiet = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    processes = [subprocess.Popen([*dask, "scheduler", "--port", str(port), *quiet], cwd=tmp_path)]
    for name in ("one", "two"):
        (tmp_path / name).mkdir()
        own_disk = os.environ | {"FMUSMITH_CACHE": str(tmp_path / name), "TMPDIR": str(tmp_path / name)}
        processes.append(
            subprocess.Popen(
                [*dask, "worker", address, "--nthreads", "1", "--no-nanny", *quiet], cwd=tmp_path / name, env=own_disk
            )
        )
    try:
        from distributed import Client

        with Client(address, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        law = {"random": {"lag.a": {"uniform": [-3, 0]}}, "samples": 30}
        assert sweep(decay, scheduler=address, **law).to_polars().equals(sweep(decay, **law).to_polars())
        assert all((tmp_path / name / "builds").exists() for name in ("one", "two"))
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_sweep_over_an_option_sees_an_edit_to_another_variant(tmp_path):
    source = "from fmusmith import *\nclass V(Model):\n    n = Option(1)\n    y = Output()\n    def equations(self):\n"
    check = {"name": "y", "expression": "v.y", "measure": "final"}
    scenario = Scenario(stop=1, step=1, components={"v": f"{tmp_path}/v.py:V"}, checks=[check])
    for value in (2, 99):
        (tmp_path / "v.py").write_text(source + f"        self.y = 1 if self.n == 1 else {value}")
        assert sweep(scenario, tmp_path, grid={"v.n": [1, 2]}, jobs=1).cases[1].metrics == {"y": value}
