import enum
import heapq
import math
import sys
from functools import partial

import numpy as np
import pytest
from scipy.interpolate import RegularGridInterpolator
from scipy.spatial.transform import Rotation

from fmusmith import Algorithm, Input, InputError, Model, Option, Output, Parameter, State, each_step, every, when
from fmusmith import math as fm
from support import Fmu, built


class Mode(enum.Enum):
    IDLE = 1
    BUSY = 2


def median(values):
    heap = [values[0]]
    for value in values[1:]:
        heapq.heappush(heap, value)
    for _ in range(len(values) // 2):
        heapq.heappop(heap)
    return heap[0]


class Everything(Algorithm):
    size = Option(3)
    label = Parameter("plain")
    pick = Input(0)
    divisor = Input(1)
    u = Input(0.0, size=size)
    matrix = Parameter([[0, 2, 1], [3, 1, 0], [1, 0, 4]])
    previous = State(0.0, size=size)
    visits = State(0, size=(300, 300), hidden=True)
    mode = State(Mode.IDLE, output=True)
    change = Output(size=size)
    solved = Output(size=size)
    product = Output(size=size)
    signs = Output(size=size, type=bool)
    picked = Output()
    middle = Output()
    count = Output(type=int)
    is_greek = Output(type=bool)
    elapsed = Output("s")
    GAIN = 2.0

    def scaled(self, values):
        return self.GAIN * values

    @every(0.1)
    def sample(self):
        old = self.previous
        self.previous = self.scaled(self.u)
        self.change[:] = self.previous - old
        self.solved = np.linalg.solve(self.matrix, self.u)
        self.product = self.matrix.T @ self.matrix.dot(self.u)
        self.signs = self.u > 0
        self.picked = self.u[self.pick] + math.sqrt(self.size + 1)
        self.middle = median(self.u)
        self.visits[299, 1] += 1
        self.count = self.visits[299, 1] // self.divisor
        self.is_greek = self.label == "θήτα"
        self.mode = Mode.BUSY if self.mode == Mode.IDLE else Mode.IDLE
        self.log("picked 100% #", self.picked, self.count)
        self.require(self.picked < 100, "the pick is too large")

    @each_step
    def count_time(self, step):
        self.elapsed += step


PICK_LINE = Everything.sample.__code__.co_firstlineno + 8


def test_ordinary_python_gives_what_numpy_gives(backend):
    matrix, first, second = np.array(Everything.matrix.default), np.array([1.0, -2, 3]), np.array([4.0, 5, -6])
    fmu = Fmu(Everything, backend).start(label="θήτα").step(0.1, u=first).step(0.07, u=second, pick=-1)
    assert fmu["change"] == pytest.approx(2 * (second - first))
    assert fmu["solved"] == pytest.approx(np.linalg.solve(matrix, second))
    assert fmu["product"] == pytest.approx(matrix.T @ matrix @ second)
    assert list(fmu["signs"]) == [True, True, False]
    assert (fmu["picked"], fmu["middle"], fmu["count"], fmu["is_greek"]) == (-4, 4, 2, True)
    assert fmu["mode"] == Mode.IDLE.value
    assert fmu["elapsed"] == pytest.approx(0.17)
    assert fmu.messages[-1].replace("##", "#") == "t = 0.1 s: picked 100% # -4 2"
    assert not any(name.startswith("visits") for name in fmu.variables)


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        ({"pick": 3}, f"test_algorithm.py:{PICK_LINE}: IndexError"),
        ({"pick": -(2**31)}, f"test_algorithm.py:{PICK_LINE}: IndexError"),
        ({"u": 200.0}, "t = 0 s: the pick is too large"),
    ],
)
def test_a_fault_in_a_method_is_an_error_with_its_line(backend, inputs, expected):
    fmu = Fmu(Everything, backend).start()
    assert expected in fmu.failure(lambda: fmu.step(0.1, **inputs))


def test_an_integer_divided_by_zero_is_an_error_and_a_reset_recovers():
    fmu = Fmu(Everything).start()
    assert "ZeroDivisionError" in fmu.failure(lambda: fmu.step(0.1, divisor=0))
    fmu.slave.reset()
    assert fmu.start().step(0.1)["count"] == 1


def test_a_saved_state_holds_the_hidden_arrays(backend):
    fmu = Fmu(Everything, backend).start().step(0.1, 3)
    blob = fmu.slave.serializeFMUstate(fmu.slave.getFMUstate())
    other = Fmu(Everything, backend)
    other.slave.setFMUstate(other.slave.deSerializeFMUstate(blob))
    other.time = fmu.time
    assert other.step(0.1)["count"] == 4


ROWS, COLUMNS = np.array([0.0, 1, 3]), np.array([-1.0, 0, 2, 5])
VALUES = np.sin(np.arange(12.0)).reshape(3, 4)


def mathematics(u):
    turn = fm.rotation_z(u[0]) @ fm.rotation_y(u[1]) @ fm.rotation_x(u[2])
    tables = [fm.interp(u[0], ROWS, VALUES[:, 0]), fm.interp2(u[0], u[1], ROWS, COLUMNS, VALUES)]
    scalars = [fm.norm(u), fm.det(2 * turn), fm.where(u[0] > 0, 1.0, 2.0), fm.clip(u[1], -0.1, 0.1), fm.normal(7, 3)]
    return fm.concatenate((fm.yaw_pitch_roll(turn), fm.cross(u, fm.inv(turn) @ u), tables, scalars))


@pytest.mark.parametrize("base", [Model, Algorithm])
def test_one_helper_serves_both_kinds_of_model(base):
    class Uses(base):
        u = Input(0.0, size=3)
        y = Output(size=13)

        @every(1.0)
        def sample(self):
            self.y = mathematics(self.u)

    fmu = Fmu(Uses).start()
    for u in ([0.3, 0.5, -1.0], [-2.0, -1.2, 0.4], [3.1, 1.0, 0.0]):
        inside = np.clip(u[:2], [0, -1], [3, 5])
        expected = [
            *u,
            *np.cross(u, Rotation.from_euler("ZYX", u).inv().apply(u)),
            np.interp(u[0], ROWS, VALUES[:, 0]),
            RegularGridInterpolator((ROWS, COLUMNS), VALUES)(inside)[0],
            *(np.linalg.norm(u), 8, 1 if u[0] > 0 else 2, np.clip(u[1], -0.1, 0.1), fm.normal(7, 3)),
        ]
        assert fmu.step(1.0, u=u)["y"] == pytest.approx(expected, abs=1e-12)
        assert mathematics(np.array(u)) == pytest.approx(expected, abs=1e-12)


def test_an_algorithm_can_have_equations_and_events(backend):
    class Ramp(Algorithm):
        x = State(0.0)
        doubled = Output()
        total = Output()

        def equations(self):
            self.der(self.x, 1.0)
            self.doubled = 2 * self.x

        @when(lambda self: self.x > 1)
        def wrap(self):
            while self.total < 2 * self.time - 0.5:
                self.total += self.doubled
            self.x = 0.0

    assert Fmu(Ramp, backend).start().step(3.5)["total"] == pytest.approx(6)


class Optimiser(Algorithm):
    target = Input(0.0)
    best = Output()

    def initialize(self):
        self.history = []

    @every(1.0)
    def sample(self):
        from scipy.optimize import minimize_scalar

        self.history.append(minimize_scalar(lambda x: (x - self.target) ** 2).x)
        self.best = sum(self.history)
        breakpoint()


def test_the_python_back_end_calls_scipy_keeps_objects_and_stops_in_a_debugger(monkeypatch):
    stops = []
    monkeypatch.setattr(sys, "breakpointhook", lambda: stops.append(sys._getframe(1).f_locals["self"].best))
    fmu = Fmu(Optimiser, "python").start().step(1.0, target=2.0).step(1.0, target=3.0)
    assert fmu["best"] == pytest.approx(5)
    assert stops == pytest.approx([2, 5])


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("self.y = scipy.special.j0(self.u)", "j0"),
        ("self.y = np.random.normal()", "random state"),
        ("self.y = self.uu", "uu"),
    ],
)
def test_what_cannot_be_compiled_is_refused_with_its_line(tmp_path, line, reason):
    (tmp_path / "slow.py").write_text(
        "import numpy as np, scipy.special\nfrom fmusmith import *\nclass Slow(Algorithm):\n    u = Input()\n"
        f"    y = Output()\n    @every(0.1)\n    def sample(self):\n        self.y = 0.0\n        {line}\n"
    )
    with pytest.raises(InputError, match=f"^slow.py:9: .*{reason}.*--backend python"):
        built(f"{tmp_path}/slow.py:Slow")


def idioms(x, square, n):
    square += square.T
    x[1:] += x[:-1]
    motion = np.array([[1, 0.1], [0, 1]]) @ np.diag([0.5, 2.0]) @ fm.array([[1, 0], [x[0], 1]])
    lengths = np.linalg.norm(motion, axis=1)
    return np.concatenate([square.ravel(), motion.ravel(), lengths, np.hstack([x[1:], [1.0 if ~(n > 0) else 0.0]])])


def test_numpys_idioms_mean_what_they_mean_in_numpy(backend):
    class Base(Algorithm):
        n = Input(1)
        y = Output(size=13)

        @every(1.0)
        def sample(self):
            self.y = idioms(np.ones(3), np.array([[1.0, 2.0], [3.0, 4.0]]), self.n)

    class Idioms(Base):
        power = Output()

        @every(1.0)
        def sample(self):
            Base.sample(self)
            self.power = 2**self.n + 6 // self.n

    fmu = Fmu(Idioms, backend).start().step(1.0)
    assert fmu["y"] == pytest.approx(idioms(np.ones(3), np.array([[1.0, 2.0], [3.0, 4.0]]), np.int64(1)))
    assert "negative" in fmu.failure(lambda: fmu.step(1.0, n=-1))
    fmu = Fmu(Idioms, backend).start()
    assert "ZeroDivisionError" in fmu.failure(lambda: fmu.step(1.0, n=0))


def whole_numbers(u, k, n):
    flags = u > 0
    k[1:] += k[:-1]
    conditions = (flags + (u > 1), np.where(u < 9, flags, flags) + flags, np.diff(flags), flags @ flags, flags.sum())
    casts = (u.astype(np.bool_), u.astype(np.int64), k.astype(np.int8), (u / 3).astype(np.float32))
    integers = (k // n, k % n, np.fmod(k, n), abs(k), k @ k // n, np.argmax(np.sqrt(u)))
    return fm.concatenate((fm.concatenate(conditions), fm.concatenate(casts), fm.concatenate(integers)))


@pytest.mark.parametrize(("base", "backend"), [(Model, "native"), (Algorithm, "native"), (Algorithm, "python")])
def test_conditions_casts_and_integers_are_the_same_everywhere(base, backend):
    class Whole(base):
        u = Input([2.5, -1.25, 0.0])
        k = Input([7, -14, 300], type=int)
        n = Input(-2)
        y = Output(size=36)
        counts = Output(size=4)

        @every(1.0)
        def sample(self):
            self.y = whole_numbers(self.u, self.k.copy(), self.n)
            votes = self.n < 0
            votes += self.u[0] > 0
            votes += np.sin(self.u[1]) < 0
            self.counts = fm.array([votes, (self.n > 0) - (self.n < 0), -(self.n < 0), (self.n < 0) + (self.n < 0)])

    code = whole_numbers.__code__
    fmu = Fmu(Whole, backend).start().step(1.0)
    with np.errstate(invalid="ignore"):
        assert list(fmu["y"]) == list(whole_numbers(np.array([2.5, -1.25, 0.0]), np.array([7, -14, 300]), -2))
    assert list(fmu["counts"]) == [3, -1, -1, 2] and whole_numbers.__code__ is code


def put(row, value):
    row[0] = value


class Stores(Algorithm):
    way = Input(0)
    u = Input(2.0)
    k = State(0, size=(2, 2), output=True)
    flags = State([False, False], output=True)

    @every(1.0)
    def sample(self):
        own = self.k.copy()
        own[0, 0] = 1.5
        self.k = own
        if self.way == 0:
            self.k[1, 1] += self.u
        elif self.way == 1:
            put(self.k[1], self.u)
        elif self.way == 2:
            self.k[:, 1] = np.full(2, self.u)
        elif self.way == 3:
            self.k.fill(self.u)
        else:
            self.flags[0] = self.u


def test_a_real_is_not_truncated_into_an_element_of_a_variable(backend):
    assert list(Fmu(Stores, backend).start().step(1.0)["k"]) == [1, 0, 0, 2]
    for way in range(5):
        fmu = Fmu(Stores, backend).start(way=way, u=0.6)
        assert ("Boolean" if way == 4 else "declare it with 0.0") in fmu.failure(partial(fmu.step, 1.0))
