import numpy as np
import pytest
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import RegularGridInterpolator

from fmusmith import Input, Model, Output, Parameter, State, linearize, when
from fmusmith.math import floor, interp, interp2, is_zero, jacobian, sin, sqrt
from support import Fmu

RANDOM = np.random.default_rng(4)
TIMES = np.cumsum(RANDOM.uniform(0.01, 1, 300) ** 4)
SPEEDS = np.maximum(RANDOM.normal(size=300), 0)
ROWS, COLUMNS = np.cumsum(RANDOM.uniform(0.1, 1, 7)), np.cumsum(RANDOM.uniform(0.1, 1, 12))
GRID = RANDOM.normal(size=(7, 12))
BACKENDS = pytest.mark.parametrize("backend", ["native", "python"])


class Tables(Model):
    """One for each way in which a table's entries can be stored."""

    table = Parameter(np.c_[TIMES, SPEEDS])
    grid = Parameter(GRID)
    gain = Parameter(2.0, tunable=True)
    u = Input(0.0, size=2)
    y = Output(size=6)

    def equations(self):
        x, (times, speeds) = self.u[0], self.table.T
        self.y = [
            interp(x, TIMES, SPEEDS),
            interp(x, times, speeds[::-1]),
            interp(x, self.gain * times, [0, *speeds[1:]]),
            interp(x, [0, 1, 30 + self.u[1]], [self.u[1] ** 2, 3, sin(x)]),
            interp(self.gain, times, speeds),
            interp2(x, self.u[1], ROWS, COLUMNS, self.grid),
        ]


def expected(x, other, gain):
    inside = np.clip(x, *ROWS[[0, -1]]), np.clip(other, *COLUMNS[[0, -1]])
    return np.array(
        [
            np.interp(x, TIMES, SPEEDS),
            np.interp(x, TIMES, SPEEDS[::-1]),
            np.interp(x, gain * TIMES, [0, *SPEEDS[1:]]),
            np.interp(x, [0, 1, 30 + other], [other**2, 3, np.sin(x)]),
            np.interp(gain, TIMES, SPEEDS),
            RegularGridInterpolator((ROWS, COLUMNS), GRID)(inside),
        ]
    )


@BACKENDS
def test_a_lookup_gives_what_numpy_and_scipy_give(backend):
    fmu = Fmu(Tables, backend).start()
    for x in [-1, *TIMES[[0, 1, 150, -2, -1]], *ROWS, *np.linspace(0, 1.1 * TIMES[-1], 200), *np.linspace(0, 5, 50)]:
        other, gain = 3.5 + 4 * np.sin(7 * x), 2 + np.cos(x)
        assert fmu.set(u=[x, other], gain=gain)["y"] == pytest.approx(expected(x, other, gain), abs=1e-12)


def test_a_lookups_directional_derivative_is_its_slope():
    fmu, point, seed = Fmu(Tables).start(u=[2.3, 3.1]), np.array([2.3, 3.1]), np.array([1.0, -0.5])
    slope = (expected(*point + 1e-7 * seed, 2) - expected(*point - 1e-7 * seed, 2)) / 2e-7
    found = fmu.slave.getDirectionalDerivative(fmu.references("y"), fmu.references("u"), seed.tolist())
    assert found == pytest.approx(slope, abs=1e-6)


@BACKENDS
@pytest.mark.parametrize("method", ["explicit", "stiff"])
def test_one_long_step_misses_no_breakpoint_of_a_table_over_time(backend, method):
    class Cycle(Model):
        solver = method
        distance = State(0.0, size=2, output=True)

        def equations(self):
            self.der(self.distance, [interp(t, TIMES[:60], SPEEDS[:60]) for t in (self.time, TIMES[59] - self.time)])

    area = SPEEDS[0] * TIMES[0] + cumulative_trapezoid(SPEEDS[:60], TIMES[:60])[-1]
    assert Fmu(Cycle, backend).start().step(TIMES[59])["distance"] == pytest.approx([area, area], rel=1e-8)


def test_a_narrow_peak_of_a_table_fires_an_event():
    class Cam(Model):
        x = State(0.0)
        seen_at = State(0.0, output=True)

        def equations(self):
            self.der(self.x, 1.0)

        @when(lambda self: interp(self.x, [0, 5, 5.001, 5.002, 9], [0, 0, 2, 0, 0]) > 1)
        def peak(self):
            self.seen_at = self.time

    assert Fmu(Cam).start().step(8.0)["seen_at"] == pytest.approx(5.0005, abs=1e-9)


def test_a_stiff_model_has_its_tables_slope():
    class Drain(Model):
        solver = "stiff"
        flows = Parameter([0.0, 1e6, 5e6])
        x = State(0.5, size=5, output=True)
        total = State(0.0, output=True)

        def equations(self):
            flow = interp(self.x, [-1, 1, 2], self.flows - 5e5)
            self.der(self.x, 1e5 - flow)
            self.der(self.total, interp(self.x.sum(), [0, 10], [0, 10]) - self.total)

    fmu = Fmu(Drain).start().step(30.0)
    assert fmu["x"] == pytest.approx([0.2] * 5) and fmu["total"] == pytest.approx(1.0)
    assert np.diag(linearize(Drain).A) == pytest.approx([-5e5] * 5 + [-1])


def test_a_lookup_that_does_not_move_has_no_slope():
    class Gearbox(Model):
        ratios = Parameter([0.0, 3.0, 2.0])
        lever = Input(0.0)
        x = State(0.0)
        shifted_at = State(0.0, output=True)

        def equations(self):
            assert is_zero(jacobian(interp(floor(self.x), [0, 1, 2], self.ratios), [self.x])[0])
            self.der(self.x, 3 - self.x * (1 + sqrt(interp(self.lever, [0, 1, 2], self.ratios))))

        @when(lambda self: interp(floor(self.x), [0, 1, 2], self.ratios) == 2)
        def shift(self):
            self.shifted_at = self.time

    assert Fmu(Gearbox).start().step(2.0)["shifted_at"] == pytest.approx(np.log(3), abs=1e-6)
    assert linearize(Gearbox, inputs=[]).A == -1


def test_a_lookup_at_a_known_place_reads_two_entries_only():
    class Profile(Model):
        u = Input(1.0)
        y = Output(size=3)

        def equations(self):
            self.y = [self.u, 2 * self.u, interp(0.25, [0, 1, 2], self.y)]

    assert Fmu(Profile).start()["y"].tolist() == [1, 2, 1.25]
