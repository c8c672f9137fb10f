import math

import numpy as np
import pytest

from fmusmith import Algorithm, Input, InputError, Model, Option, Output, Parameter, State, each_step, every, simulate
from fmusmith.export.loading import loaded
from fmusmith.math import zeros
from fmusmith.tracing.assemble import assemble
from specimens import Gear, Lag, Machine
from support import Fmu, built


def test_every_type_can_be_set_and_read(backend):
    fmu = Fmu(Machine, backend).start(gear=Gear.HIGH.value, levels=[1, 2, 3], shift=4)
    assert list(fmu["mixed"]) == [1 + 4 + 4, 60]
    assert (fmu["weights[2,1]"], fmu["is_idle"], fmu["weight"]) == (4, True, pytest.approx(9.81 * 0.3))
    assert not fmu.step(0.1, label="idler é")["is_idle"]
    assert fmu["label"].decode() == "idler é"


def test_assignments_in_a_sample_act_in_order_and_rebind():
    class Shift(Model):
        line = State([1, 2, 3], output=True)
        old_first = Output()

        @every(1.0)
        def sample(self):
            old = self.line
            self.line = self.line[::-1]
            self.line[1] += 10
            self.line[:1] *= 2
            self.old_first = old[0]

    run = simulate(Shift, 1, 1)
    assert (list(run["line"][0]), run["old_first"][0]) == ([6, 12, 1], 1)


class Motor(Model):
    resistance = Parameter(1.0, "Ohm")
    voltage = Input(0.0, "V")
    disturbance = Input(0.0, "A")
    current = State(0.0, "A")
    torque = Output("N.m")

    def initialize(self):
        self.current = self.voltage / self.resistance

    def equations(self):
        self.der(self.current, self.voltage - self.resistance * self.current)
        self.torque = 0.5 * (self.current + self.disturbance)


class Robot(Model):
    resistance = Parameter(2.0, "Ohm")
    left = Motor(resistance=resistance)
    right = Motor(resistance=4.0)
    supply = State(0.0, "V")
    speed = State(0.0, output=True)

    def initialize(self):
        self.supply = 8.0

    def equations(self):
        self.der(self.speed, self.left.torque + self.right.torque)
        self.der(self.supply, 0.0)
        self.left.voltage = self.right.voltage = self.supply


def test_a_model_built_from_others_has_dotted_names(backend):
    fmu = Fmu(Robot, backend).start(resistance=8.0, **{"right.disturbance": 1.0}).step(2.0)
    assert (fmu["left.current"], fmu["right.torque"], fmu["speed"]) == pytest.approx((1, 1.5, 4))
    causality = {name: variables[0].causality for name, variables in fmu.variables.items()}
    assert (causality["left.voltage"], causality["left.disturbance"]) == ("local", "input")
    assert "left.resistance" not in causality


def test_a_sampled_part_runs_after_the_part_that_feeds_it():
    class Hold(Model):
        u = Input(0.0)
        y = Output()

        @every(1.0)
        def sample(self):
            self.y = self.u

    class Chain(Model):
        last = Hold()
        first = Hold(u=5.0)

        def equations(self):
            self.last.u = 2 * self.first.y

    assert simulate(Chain, 1, 1)["last.y"][0] == 10


def test_an_integer_too_large_to_be_exact_is_an_error():
    class Congruential(Model):
        seed = State(1, output=True)

        @every(1.0)
        def draw(self):
            self.seed = (self.seed * 1103515245 + 12345) % 2147483648

    fmu = Fmu(Congruential).start().step(1.0)
    assert fmu["seed"] == 1103527590 and "seed is nan" in fmu.step(1.0).failure(lambda: fmu["seed"]).replace("-", "")


def test_a_subclass_changes_defaults_and_extends_methods():
    class Counter(Model):
        count = State(0, output=True)
        step = Parameter(1)

        @every(1.0)
        def sample(self):
            self.count += self.step

    class Doubler(Counter):
        step = Parameter(3)

        def sample(self):
            super().sample()
            self.count *= 2

    assert list(simulate(Doubler, 2, 1)["count"][:2]) == [6, 18]


def test_a_method_of_each_step_sees_its_length():
    class Euler(Model):
        x = State(1.0, output=True)

        @each_step
        def advance(self, step):
            self.x -= step * self.x

    assert simulate(Euler, 0.75, 0.5)["x"] == pytest.approx([1, 0.5, 0.375])


def test_options_size_arrays_and_a_table_decides_them(tmp_path):
    class Sum(Model):
        count = Option(2)
        terms = Parameter(1.0, size=count)
        y = Output(size=lambda options: options.count + 1)

        def equations(self):
            self.y = zeros(self.count + 1)
            self.y[1:] = np.cumsum(self.terms)

    (tmp_path / "terms.csv").write_text("term\n1\n2\n4\n")
    assert list(simulate(Sum(count=4), 1, 1)["y"][0]) == [0, 1, 2, 3, 4]
    assert list(simulate(Sum(terms=tmp_path / "terms.csv"), 1, 1)["y"][0]) == [0, 1, 3, 7]


def test_other_defaults_are_built_in():
    fmu = Fmu(Machine, **{"mass": 2, "gear": "HIGH", "weights[1,2]": 9.0})
    assert (fmu["mass"], fmu["gear"], fmu["weights[1,2]"]) == (2, 4, 9)
    assert simulate(Lag(a=-2.0), 1)["x"][-1] == pytest.approx(math.exp(-2))


HEADER = """import enum, math
import numpy as np
from fmusmith import *
from fmusmith.math import *
Mode = enum.Enum("Mode", "A B")
class Bad({base}):
    p = Parameter(1.0); table = Parameter([1, 2]); u = Input(); n = Option(2); name = Parameter("a")
    mode = Parameter(Mode.A); x = State(); y = Output()
    def equations(self):
        self.der(self.x, -self.x); self.y = self.x
"""
LINE = HEADER.count("\n") + 1


def refusal(tmp_path, text, base="Model"):
    (tmp_path / "bad.py").write_text(HEADER.format(base=base) + text + "\n", encoding="utf-8")
    with pytest.raises(InputError) as caught, loaded("bad.py:Bad", tmp_path) as cls:
        built(cls, "python")
    return str(caught.value)


@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ("self.y = math.sin(self.x)", "use the functions of fmusmith.math"),
        ("self.y = float(self.x)", "use the functions of fmusmith.math"),
        ("self.y = 1 if self.x > 0 else 2", "use where(condition, a, b), or derive from Algorithm"),
        ("self.y = max(self.x, 0)", "minimum and maximum"),
        ("self.y = where(self.x > 0 and self.u > 0, 1, 2)", "& | ~ for and, or, not"),
        ("self.y = where(self.x & self.u, 1, 2)", "put each comparison in parentheses"),
        ("self.y = int(self.x)", "use floor or round"),
        ("self.y = self.table[floor(self.x)]", "cannot be an index"),
        ("self.y = sum(i for i in range(floor(self.x)))", "derive from Algorithm"),
        ("a = np.zeros(2); a[0] = self.x", "zeros()"),
        ("a = np.zeros(2); a += self.table", "fmusmith.math.zeros"),
        ("self.y = np.linalg.inv(np.array([[self.x]]))", "fmusmith.math.array"),
        ("self.y = np.logaddexp(self.x, 1)", "numpy.logaddexp cannot be traced"),
        ("self.yy = 1.0", 'did you mean "y"?'),
        ("self.y = self.tabel", 'did you mean "table"?'),
        ("self.p = 2.0", "the parameter p cannot be assigned"),
        ("self.table[0] = 2.0", "this array cannot be changed"),
        ("self.n = 3", "fixed by the build"),
        ("self.x = 0.0", "use self.der"),
        ("self.der(self.x, 1.0)", "has a derivative already"),
        ("self.der(self.u, 1.0)", "must be a State"),
        ("self.y = self.table", "y has a single value, but the value has 2 elements"),
        ("self.y = None", "expected a number or a signal"),
        ("self.y = where(self.mode is Mode.A, 1, 2)", "compare mode with =="),
        ("self.y = {Mode.A: 1.0}.get(self.mode, 2.0)", "cannot be a key"),
        ("self.y = len(self.name)", "only compare a String"),
        ("self.log('x')", "log from @when or @every"),
        ("self.require(self.x > 0, f'{self.x}')", "cannot be formatted"),
        ("self.y = 1 / 0", "ZeroDivisionError"),
        ("self.y = (", "correct the syntax"),
    ],
)
def test_a_mistake_in_equations_is_refused_with_its_line(tmp_path, line, remedy):
    message = refusal(tmp_path, f"        {line}")
    assert message.startswith(f"bad.py:{LINE}: ") and remedy in message


@pytest.mark.parametrize(
    ("text", "offset", "remedy"),
    [
        ("idle = State(0.0)", 0, "nothing changes the state idle"),
        ("unset = Output()", 0, "the output unset is never set"),
        ("q = Parameter(1.0, 'meterz')", 0, 'the unit "meterz" is unknown'),
        ("q = Parameter(1.0, 'Nm')", 0, 'write "N.m"'),
        ("q = Parameter(-1.0, min=0)", 0, "q must be at least 0"),
        ("q = Parameter(math.nan)", 0, "q must be finite"),
        ("q = Parameter([1, 2], size=3)", 0, "q has 3 elements, but the value has 2"),
        ("q = Parameter(1.0, size=10**7)", 0, "more than 200000 elements"),
        ("q = Parameter(1.0),", 0, "remove the comma"),
        ("q = [Parameter(1.0), Parameter(2.0)]", 0, "declare one array, with size="),
        ("q = Parameter([1, 2], ('m', 's', 's'))", 0, "one for each column"),
        ("q = Output(0.0)", 0, "must be text"),
        ("q = Input('m')", 0, "only a single Parameter can be text"),
        ("q = Parameter('map.csv', 'N.m')", 0, "give read_table(path).values"),
        ("θ = Parameter(1.0)", 0, "only ASCII names"),
        ("time = Input()", 0, "taken by Model itself"),
        ("def __init__(self): pass", 0, "a model has no __init__"),
        ("def initialise(self): pass", 0, 'did you mean "initialize"?'),
        ("@every\n    def f(self): pass", 0, "as in @every(0.01)"),
        ("@every(1)\n    def f(self): self.x = np.random.normal()", 0, "keep it for ever"),
        ("h = np.zeros(1)\n    @every(1)\n    def f(self): self.h[0] += 1; self.x = self.h[0]", 1, "a Python object"),
        ("h = []\n    @every(1)\n    def f(self): self.h.append(self.u); self.x = sum(self.h)", 1, "a Python object"),
        ("r = np.random.RandomState(0)\n    @every(1)\n    def f(self): self.x = self.r.randn()", 1, "for ever"),
        ("@every(1)\n    def f(self): self.x = where(self.mode == 'A', 1, 0)", 1, "such as Mode.A"),
        ("q = State(p)", 0, "compute a start value in initialize()"),
        ("q = State(0.0, size=n + 1)", 0, "lambda options"),
        ("q = Parameter(1.0, 'kNm')", 0, 'write "kN.m"'),
        ("@every(0)\n    def f(self): pass", 0, "a period above zero"),
        ("@each_step\n    def f(self): pass", 0, "def f(self, step)"),
        ("@every(1)\n    def f(self): self.y = 1.0", 0, "assigned here and in equations()"),
        ("@every(1)\n    def f(self): self.der(self.x, 1)", 1, "belongs in equations()"),
        ("k = State(0)\n    @every(1)\n    def f(self): self.k += self.u", 2, "declare it with 0.0"),
        ("k = State([0, 0], type=int)\n    @every(1)\n    def f(self): self.k[0] += 0.6", 2, "declare it with 0.0"),
        ("k = State(False)\n    @every(1)\n    def f(self): self.k = self.u", 2, "assign it a condition"),
        ("k = Output(size=2)\n    @every(1)\n    def f(self): self.k[0] = 1", 0, "self.k[1] is never set"),
        ("@when(lambda self: self.x)\n    def f(self): pass", 0, "@when needs one condition"),
        ("@when(lambda self: self.x == 1)\n    def f(self): pass", 0, "compare with >= or <="),
        ("def equations(self): self.der(self.x, 1); self.y += 1", 0, "algebraic loop y -> y"),
        ("def equations(self): return -self.x", 0, "what equations() returns is not used"),
        ("x = State(0)\n    def equations(self): self.der(self.x, 1)", 1, "declare it with 0.0"),
        ("x = State(size=2)\n    def equations(self): self.der(self.x[0], 1); self.y = 1", 0, "x[1] has no derivative"),
    ],
)
def test_a_mistake_in_a_class_is_refused_with_its_line(tmp_path, text, offset, remedy):
    message = refusal(tmp_path, f"    {text}")
    assert message.startswith(f"bad.py:{LINE + offset}: ") and remedy in message


@pytest.mark.parametrize(
    ("line", "remedy"), [("self.totl = 1.0", 'did you mean "total"?'), ("self.p = 1.0", "not the model's to assign")]
)
def test_a_wrong_assignment_in_an_algorithm_is_refused_before_it_runs(tmp_path, line, remedy):
    message = refusal(tmp_path, f"    total = Output()\n    @every(1)\n    def f(self): {line}", "Algorithm")
    assert message.startswith(f"bad.py:{LINE + 2}: ") and remedy in message


def using(tmp_path, line):
    text = f"    a = Output(size=2); b = Output(size=2)\n    @every(1)\n    def f(self): self.b[0] = 1; {line}"
    (tmp_path / "bad.py").write_text(HEADER.format(base="Algorithm") + text + "\n", encoding="utf-8")
    with loaded("bad.py:Bad", tmp_path) as cls:
        return simulate(cls, 1, 1)


@pytest.mark.parametrize(
    "line",
    ["self.b[1] = self.a[0]", "self.b += self.a", "self.b = np.roll(self.a, 1)", "a = self.a; self.b[:] = a.sum() - a"],
)
def test_an_array_output_that_an_algorithm_only_reads_is_never_set(tmp_path, line):
    with pytest.raises(InputError, match="the output a is never set"):
        using(tmp_path, line)


@pytest.mark.parametrize(
    "line",
    [
        "self.a[0] = 1",
        "self.a[0] += 1",
        "self.a[:1][0] = 1",
        "a = self.a.reshape(2, 1); a += 1",
        "a, b = self.a, self.b; a[0] = 1",
        "self.a[0], self.b[1] = 1, 2",
        "np.add(self.b, 0, self.a)",
        "self.a.fill(1)",
        "[self.a][0][0] = 1",
    ],
)
def test_an_array_output_may_be_set_through_any_view(tmp_path, line):
    assert using(tmp_path, line)["a"][0, 0] == 1


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({"mas": 1}, 'did you mean "mass"?'),
        ({"mass": 1000}, "mass must be at most 100"),
        ({"mass": "heavy"}, "'heavy' is not a number"),
        ({"gear": "HI"}, 'did you mean "HIGH"?'),
        ({"weights[0,1]": 1}, "the elements run from weights[1,1] to weights[2,3]"),
        ({"mass[1]": 1}, "mass is a single value"),
    ],
)
def test_a_wrong_setting_is_refused(settings, remedy):
    with pytest.raises(InputError) as caught:
        assemble(Machine(**settings))
    assert remedy in str(caught.value)


def test_an_algorithm_is_a_part_of_a_model():
    class Largest(Algorithm):
        u = Input(0.0)
        peak = State(0.0, output=True)

        @every(0.1)
        def sample(self):
            if self.u > self.peak:
                self.peak = self.u

    class Whole(Model):
        detector = Largest()

        def equations(self):
            self.detector.u = self.time * (2 - self.time)

    assert simulate(Whole, 2, 2)["detector.peak"][-1] == pytest.approx(1)


def test_a_model_too_large_to_trace_is_refused():
    class Field(Model):
        x = State(1.0, size=10**8, hidden=True)

        def equations(self):
            self.der(self.x, -self.x)

    class Shares(Model):
        u = Input(1.0, size=4000)
        y = Output(size=4000)

        def equations(self):
            self.y = self.u / self.u.sum()

    with pytest.raises(InputError, match="x has more than 200000 elements.*Algorithm"):
        assemble(Field())
    with pytest.raises(InputError, match="Shares: .* more than 10000000 pairs.*Algorithm"):
        assemble(Shares())


def test_one_element_of_a_hidden_array_can_be_set():
    class Pair(Model):
        x = State(1.0, size=(2, 2), hidden=True)
        y = Output(size=(2, 2))

        def equations(self):
            self.der(self.x, 0.0)
            self.y = self.x

    assert list(Fmu(Pair, **{"x[2, 1]": 5}).start()["y"]) == [1, 1, 5, 1]


@pytest.mark.parametrize(
    "collect", [lambda parts: [*parts, 1], lambda parts: dict(zip("ab", parts)), lambda parts: [list(parts)]]
)
def test_a_collection_of_parts_is_refused_with_the_remedy(collect):
    class Wheel(Model):
        pass

    class Cart(Model):
        wheels = collect(Wheel() for _ in range(2))

    with pytest.raises(InputError, match=r"Cart.wheels is a \w+ with parts in it; .* wheels = \[Wheel\(\)"):
        simulate(Cart, 1)
