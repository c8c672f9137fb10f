"""Real time, against a clock that the test moves."""

import pytest

from fmusmith_harness import Result, Scenario, Simulation
from specimens import Lag
from support import command


class Clock:
    """Each sleep lasts a little too long, as real ones do."""

    now = 0.0

    def perf_counter(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds + 1e-4


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr("fmusmith_harness.simulation.pacing.time", clock := Clock())
    return clock


def paced(clock, delays):
    with Simulation(Scenario(stop=1, step=0.01, components={"lag": Lag}), realtime=True) as simulation:
        for index in range(100):
            clock.now += delays.get(index, 0)
            simulation.step()
            assert clock.now >= simulation.time
        return simulation.timing


def test_late_steps_are_counted_and_caught_up(clock):
    timing = paced(clock, {50: 0.035})
    assert (timing.steps, timing.overruns) == (100, 3) and timing.worst_lateness == pytest.approx(0.025, abs=2e-4)
    assert clock.now == pytest.approx(1, abs=2e-4)


def test_a_long_stall_is_reported_and_not_caught_up(clock):
    timing = paced(clock, {50: 5})
    assert timing.overruns == 1 and timing.worst_lateness == pytest.approx(4.99, abs=2e-4)
    assert clock.now == pytest.approx(6, abs=0.02)


def test_the_command_keeps_time_reports_it_and_gives_the_same_rows(clock, tmp_path):
    scenario = Scenario(stop=2.05, step=0.1, timeout=100, components={"lag": Lag})
    status, printed = command("run", scenario.save(tmp_path / "s.toml"), "--realtime", "-o", tmp_path / "out")
    assert status == 0 and "0 overruns in 21 steps; the worst lateness was 0 ms" in printed
    assert clock.now == pytest.approx(2.05, abs=2e-4)
    assert Result.load(tmp_path / "out")["lag.x"].tolist() == scenario.run()["lag.x"].tolist()
