import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy import optimize, stats
from scipy.spatial.transform import Rotation

from fmusmith import Input, Model, Output, State, linearize, simulate
from fmusmith import math as fm
from fmusmith.tracing.assemble import assemble
from support import Fmu

UNARY = [np.sin, np.cos, np.tanh, np.arctan, np.abs, np.negative, np.sign, np.square, np.arcsinh, np.floor, np.ceil]
UNARY += [
    np.rint,
    np.trunc,
    np.radians,
    lambda x: np.exp(np.tanh(x)),
    lambda x: np.log1p(abs(x)),
    lambda x: abs(x) ** 0.7,
]
BINARY = [np.add, np.subtract, np.multiply, np.minimum, np.maximum, np.hypot, lambda a, b: a / (1 + b * b)]
BINARY += [lambda a, b: np.arctan2(a, 0.3 + b * b), lambda a, b: a % (0.7 + abs(b)), lambda a, b: a // (-0.7 - abs(b))]
TERNARY = [lambda a, b, c: np.where((a > b) | ~(c <= 0.1), a, c), lambda a, b, c: np.clip(a, -abs(b), abs(c))]
trees = st.recursive(
    st.sampled_from([0, 1, 2, 0.37, -1.9]),
    lambda inner: st.one_of(
        st.tuples(st.sampled_from(group), *[inner] * count) for count, group in enumerate((UNARY, BINARY, TERNARY), 1)
    ),
    max_leaves=8,
)


def evaluate(tree, u):
    if isinstance(tree, tuple):
        return tree[0](*(evaluate(branch, u) for branch in tree[1:]))
    return u[tree] if isinstance(tree, int) else np.float64(tree)


@settings(max_examples=4, phases=[Phase.generate])
@given(st.lists(trees, min_size=60, max_size=60), st.integers(0, 1000))
def test_random_expressions_agree_between_native_python_and_numpy(forest, seed):
    class Forest(Model):
        u = Input(0.0, size=3)
        y = Output(size=len(forest))

        def equations(self):
            self.y = [evaluate(tree, self.u) for tree in forest]

    fmus = [Fmu(Forest, backend).start() for backend in ("native", "python")]
    for u in np.random.default_rng(seed).normal(0, 2, (20, 3)):
        for fmu in fmus:
            assert fmu.step(1.0, u=u)["y"] == pytest.approx(
                [float(evaluate(tree, u)) for tree in forest], rel=1e-11, abs=1e-12
            )


def test_work_that_is_shared_inside_and_between_the_sides_of_choices_is_right():
    picks = np.random.default_rng(5)
    recipe = list(zip(picks.geometric(0.2, (400, 3)).tolist(), picks.integers(8, size=400).tolist()))

    def tangle(u):
        pool = [*u]
        for ages, kind in recipe:
            a, b, c = (pool[-min(age, len(pool))] for age in ages)
            pool.append(fm.where([*u, a][kind] > 0.1, b, c) if kind < 4 else np.sin(a + 2 * b) * 0.6 - 0.4 * c)
        return pool[40::40]

    class Tangle(Model):
        u = Input(0.0, size=3)
        y = Output(size=10)

        def equations(self):
            self.y = tangle(self.u)

    fmu = Fmu(Tangle).start()
    for u in np.random.default_rng(6).normal(0, 1, (100, 3)):
        assert fmu.step(1.0, u=u)["y"] == pytest.approx(tangle(u), abs=1e-10)


def test_an_iteration_solves_keplers_equation_and_has_its_derivative(backend):
    class Orbit(Model):
        solver = "stiff"
        eccentricity = Input(0.4)
        anomaly = Output()
        area = State(0.0, output=True)

        def equations(self):
            guess = fm.symbols("guess", 1)
            miss = guess - self.eccentricity * fm.sin(guess) - self.time
            (self.anomaly,) = fm.iterate(guess - miss / (1 - self.eccentricity * fm.cos(guess)), guess, [self.time], 6)
            self.der(self.area, 1 / (1 - self.eccentricity * fm.cos(self.anomaly)))

    fmu = Fmu(Orbit, backend).start().step(1.0)
    anomaly = optimize.brentq(lambda x: x - 0.4 * np.sin(x) - 1, 0, 3, xtol=1e-15)
    assert fmu["anomaly"] == pytest.approx(anomaly, abs=1e-13) and fmu["area"] == pytest.approx(anomaly, abs=1e-6)
    if backend == "native":
        slope = fmu.slave.getDirectionalDerivative(fmu.references("anomaly"), fmu.references("eccentricity"), [1.0])
        assert slope == pytest.approx([np.sin(anomaly) / (1 - 0.4 * np.cos(anomaly))], abs=1e-12)


MATRIX = np.array([[0, 2, 1, 0.5], [3, 0, 0, 1], [1, 0, 4, 2], [0, 1, 1, 0]])
ARRAY_FUNCTIONS = {
    "products": lambda u: MATRIX @ u + u @ MATRIX + np.dot(u, u) + np.outer(u, u)[1] + u.dot(MATRIX),
    "solve": lambda u: np.linalg.solve(MATRIX + np.diag(u) * np.array([0, 1, 1, 1]), u),
    "inverse": lambda u: np.linalg.inv(u.reshape(2, 2)).ravel() * np.linalg.det(u.reshape(2, 2)),
    "norms": lambda u: [np.linalg.norm(u), np.linalg.norm(u, 1), np.linalg.norm(u, np.inf), fm.norm([u[0], 1.0])],
    "cross": lambda u: np.cross(u[:3], [1, 2, 3]) + np.cross(u[1:], u[:3]),
    "reductions": lambda u: [u.sum(), np.prod(u), np.mean(u), u.mean(), np.max(u), u.min(), np.trace(u.reshape(2, 2))],
    "searches": lambda u: [np.argmax(u), np.argmin(u), np.any(u > 1), np.all(u > 1), (u > 0).sum(), (u > -9).all()],
    "shapes": lambda u: np.concatenate([np.roll(u, 1), np.flip(u), np.diff(u), np.stack([u, 2 * u]).T.ravel()]),
    "stacks": lambda u: np.vstack([np.hstack([u[0], 1.0]), np.append(u[1], 2)]).ravel(),
    "choices": lambda u: np.where(u > 0, u, 2 * u) + np.clip(u, -1, 1) + u.clip(0, 1) + np.round(u, 1),
    "tables": lambda u: np.interp(u, [-1, 0, 0.5, 2], [3, 1, 4, 1]) + np.polyval([1, 2, 3], u),
    "methods": lambda u: [u.argmax(), *np.argmin(u.reshape(2, 2), axis=0), np.count_nonzero(u), *(u > 0).astype(float)],
    "keywords": lambda u: (
        np.select([u > 1, u < 0], [u, -u], 7) + np.clip(u, min=0) + np.interp(u, [0, 1], [1, 2], left=9)
    ),
    "cholesky": lambda u: np.linalg.cholesky(np.outer(u, u) + np.eye(4)).ravel(),
    "casts": lambda u: [*u.astype(bool) + (u > 0), *u.astype(int), np.sum(u, dtype=int), np.dot(u < 9, u < 9)],
    "odd norms": lambda u: [np.linalg.norm(u, 0), np.linalg.norm(u + 1, -np.inf), *divmod(u[1], u[0])],
    "fills": lambda u: np.full_like(u.astype(int), 2.7) + np.nan_to_num(np.where(u < 0, np.nan, u)),
    "lower triangle": lambda u: np.linalg.cholesky(np.outer(u, [1, 0, 0, 0]) + 30 * np.eye(4)).ravel(),
    "plain array": lambda u: np.sin(np.array([u[0], u[1]])) + np.zeros_like(u[:2]) + fm.cos([u[0], 1.0]),
}


@pytest.mark.parametrize("name", ARRAY_FUNCTIONS)
def test_numpy_functions_work_on_signals(name):
    u = np.array([0.3, -1.7, 2.4, 0.0])
    expected = np.array(ARRAY_FUNCTIONS[name](u), dtype=float)

    class Uses(Model):
        u = Input(0.0, size=4)
        y = Output(size=len(expected))

        def equations(self):
            self.y = ARRAY_FUNCTIONS[name](self.u)

    assert simulate(Uses, 1, 1, inputs={"u": u})["y"][0] == pytest.approx(expected, abs=1e-12)


def test_a_limiter_does_not_hide_a_nan_and_a_choice_does():
    class Root(Model):
        u = Input(-1.0)
        y = Output(size=3)

        def equations(self):
            self.y = [
                fm.clip(fm.sqrt(self.u), 0, 1),
                fm.where(self.u > 0, fm.sqrt(self.u), 5.0),
                fm.interp(0, [self.u, -2], [1, 2]),
            ]

    assert Fmu(Root).start()["y"] == pytest.approx([np.nan, 5, np.nan], nan_ok=True)


def test_rotations_equal_scipys():
    turn, rate = Rotation.from_rotvec([0.3, -0.8, 0.5]), np.array([1.0, 2.0, -0.5])
    quaternion = turn.as_quat(scalar_first=True)
    assert fm.rotation_from_quaternion(2 * quaternion) == pytest.approx(turn.as_matrix())
    assert fm.rotation_about(turn.as_rotvec() / turn.magnitude(), turn.magnitude()) == pytest.approx(turn.as_matrix())
    assert fm.yaw_pitch_roll(turn.as_matrix()) == pytest.approx(turn.as_euler("ZYX"))
    later = (turn * Rotation.from_rotvec(1e-7 * rate)).as_quat(scalar_first=True)
    assert fm.quaternion_rate(quaternion, rate) == pytest.approx((later - quaternion) / 1e-7, abs=1e-6)


def test_noise_has_its_distribution_and_no_correlation():
    draws = np.arange(200_000)
    noise = fm.normal(0, draws)
    assert stats.kstest(noise, "norm").pvalue > 0.01
    assert stats.kstest(fm.uniform(1, draws), "uniform").pvalue > 0.01
    assert stats.kstest(fm.normal(draws, 0), "norm").pvalue > 0.01
    for other in (
        fm.normal(0, draws + 1),
        fm.normal(0, draws + 2),
        fm.normal(1, draws),
        fm.normal(0, draws + 67108859),
    ):
        assert abs(np.corrcoef(noise, other)[0, 1]) < 4 / np.sqrt(len(draws))


def solving(pattern):
    size = len(pattern)

    class Solves(Model):
        a = Input(1.0, size=(size, size))
        x = Output(size=size)
        determinant = Output()

        def equations(self):
            self.x = fm.solve(self.a * pattern, np.arange(size) + 1)
            self.determinant = fm.det(self.a * pattern)

    return Solves


@pytest.mark.parametrize(
    "pattern", [np.ones((3, 3)), np.ones((8, 8)), np.tri(5)[[3, 0, 4, 1, 2]], np.tri(6, k=1) - np.tri(6, k=-2)]
)
def test_a_solve_pivots(backend, pattern):
    size, random = len(pattern), np.random.default_rng(2)
    fmu, right = Fmu(solving(pattern), backend).start(), np.arange(size) + 1
    hilbert = 1 / np.add.outer(np.arange(size), right)
    for a in (hilbert, hilbert[::-1], *(random.normal(size=(9, size, size)) * (1 + 1e-14 - np.eye(size)))):
        x, matrix = fmu.step(1.0, a=a)["x"], a * pattern
        assert abs(matrix @ x - right).max() < 1e-15 * size * abs(matrix).max() * abs(x).max()
        assert fmu["determinant"] == pytest.approx(np.linalg.det(matrix), rel=1e-6, abs=0)
    assert fmu.step(1.0, a=0.0)["determinant"] == 0


@pytest.mark.parametrize("pattern", [np.tri(40), np.tri(40).T, np.tri(40, k=1) - np.tri(40, k=-2)])
def test_a_solve_costs_in_proportion_to_the_entries_of_a_triangular_or_banded_matrix(pattern):
    operations = sum(group.function.n_instructions() for group in assemble(solving(pattern)()).groups.values())
    assert operations < 20 * pattern.sum()


def test_the_derivative_passes_through_a_solve_and_past_an_iteration_that_is_not_chosen():
    class Guarded(Model):
        x = State([-1.0, 2.0, 3.0])
        y = Output()
        z = Output(size=3)

        def equations(self):
            guess = fm.symbols("guess", 1)
            (root,) = fm.iterate(guess / 2 + fm.sqrt(self.x[0] * guess) + self.x.sum(), guess, [1.0], 5)
            self.y = fm.where(self.x[0] > 0, root, self.x.sum())
            self.z = fm.solve(MATRIX[:3, :3] + fm.diag(self.x), [1, 2, 3])
            self.der(self.x, 0.0)

    inverse = np.linalg.inv(MATRIX[:3, :3] + np.diag([-1, 2, 3]))
    assert linearize(Guarded, outputs=["y"]).C[0] == pytest.approx([1, 1, 1])
    slopes = linearize(Guarded, outputs=["z"]).C
    assert slopes == pytest.approx(-inverse * (inverse @ [1, 2, 3]))


def test_an_iteration_does_not_repeat_the_ones_before_it():
    class Roots(Model):
        y = Output()

        def equations(self):
            root = self.time + 2
            for _ in range(12):
                guess = fm.symbols("guess", 1)
                (root,) = fm.iterate((guess + root / guess) / 2, guess, [1.0], 10)
            self.y = root

    assert simulate(Roots, 1, 1)["y"][0] == pytest.approx(2 ** (0.5**12), abs=1e-14)
