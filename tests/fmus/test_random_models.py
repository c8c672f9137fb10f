"""Random models with switches, tables, events and parts give one result on each back end, at each step and scale.

The independent solution is SciPy's DOP853 on equations that are written again here, restarted at each switch.
"""

import math
from dataclasses import dataclass

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from fmusmith import Input, Model, Output, Parameter, State, every, when
from fmusmith.math import clip, floor, interp, sign, sin, where
from support import Fmu

STOP = 3.0
ACCURACY = 2e-5


@dataclass
class Design:
    """A mass with dry friction is pushed by a chopper, a road, a wave and a sampled controller, through a lag."""

    stiffness: float
    friction: float
    lag: float
    frequency: float
    duty: float
    road: np.ndarray
    heights: np.ndarray
    window: float
    quantum: float
    period: float
    limit: float
    level: float

    @classmethod
    def random(cls, seed):
        draw = np.random.default_rng(seed).uniform
        road = np.sort(draw(0, STOP, 5))
        road[2] = road[1] + 1e-3 * (road[2] - road[1])
        return cls(
            stiffness=draw(5, 40),
            friction=draw(0, 2.5),
            lag=10 ** draw(-7, -1),
            frequency=draw(2, 9),
            duty=draw(0.02, 0.5),
            road=road,
            heights=draw(-4, 4, 5),
            window=draw(0.5, 2.5),
            quantum=draw(0.3, 1),
            period=draw(0.11, 0.4),
            limit=draw(0.3, 2),
            level=draw(0.01, 0.1),
        )


def model_of(d):
    """Positions and speeds are `scale` times those of the design."""

    class Drive(Model):
        scale = Parameter(1.0)
        position = Input(0.0)
        way = State(0.0)
        held = State(0.0)
        lagged = State(0.0)
        force = Output()

        def equations(self):
            way = self.way / self.scale
            self.der(self.way, self.scale)
            self.der(self.lagged, (self.scale * self.held - self.lagged) / d.lag)
            self.force = (
                self.lagged / self.scale
                + where((d.frequency * way) % 1 < d.duty, 5.0, 0.0)
                + interp(way, d.road, d.heights)
                + 900 * ((way > d.window) & (way < d.window + 0.001))
                + (floor(self.time / d.quantum) % 2) * sin(7 * self.time)
            )

        @every(d.period)
        def sample(self):
            self.held = clip(-9 * self.position / self.scale, -d.limit, d.limit)

    class Whole(Model):
        scale = Parameter(1.0)
        drive = Drive(scale=scale)
        x = State(0.0)
        v = State(0.0)
        passes = State(0)
        # So that the other states are tiny or huge also beside something.
        clock = State(0.0)

        def equations(self):
            self.drive.position = self.x
            self.der(self.clock, 1.0)
            self.der(self.x, self.v)
            self.der(self.v, self.scale * (self.drive.force - d.friction * sign(self.v)) - d.stiffness * self.x)

        @when(lambda self: self.x > d.level * self.scale)
        def brake(self):
            self.v = 0.5 * self.v
            self.passes += 1

    return Whole


def solution_of(d):
    pulses = np.arange(math.ceil(STOP * d.frequency))
    samples = np.arange(0, STOP, d.period)
    times = [*pulses / d.frequency, *(pulses + d.duty) / d.frequency, *d.road, d.window, d.window + 0.001, *samples]
    edges = np.unique(np.clip([*times, *np.arange(0, STOP, d.quantum), STOP], 0, STOP))
    y, held, lagged, sampled_at, passes, direction = np.zeros(2), 0.0, 0.0, 0.0, 0, 0

    def lag_at(t):
        return held + (lagged - held) * math.exp(-(t - sampled_at) / d.lag)

    for start, end in zip(edges, edges[1:]):
        if start in samples:
            lagged, sampled_at, held = lag_at(start), start, np.clip(-9 * y[0], -d.limit, d.limit)
        middle = (start + end) / 2
        steady = 5 * ((d.frequency * middle) % 1 < d.duty) + 900 * (d.window < middle < d.window + 0.001)

        def push(t, y, steady=steady, wave=middle // d.quantum % 2):
            return steady + lag_at(t) + np.interp(t, d.road, d.heights) + wave * math.sin(7 * t) - d.stiffness * y[0]

        t = start
        while t < end:
            if direction == 0 and abs(push(t, y)) > d.friction:
                direction = np.sign(push(t, y))

            def slope(t, y, direction=direction, push=push):
                return [y[1], push(t, y) - d.friction * direction] if direction else [0, 0]

            def changes(t, y, direction=direction, push=push):
                return -direction * y[1] - 1e-14 if direction else abs(push(t, y)) - d.friction - 1e-12

            def rises(t, y):
                return y[0] - d.level

            rises.terminal, rises.direction = changes.terminal, changes.direction = True, 1
            keys = {"rtol": 1e-11, "atol": 1e-13, "max_step": 0.004, "first_step": min(1e-8, end - t)}
            run = solve_ivp(slope, (t, end), y, "DOP853", events=[changes, rises], **keys)
            t, y = run.t[-1], run.y[:, -1].copy()
            if run.t_events[1].size:
                y, passes = np.array([d.level + 1e-14, 0.5 * y[1]]), passes + 1
            elif run.t_events[0].size:
                y[1], direction = 0.0, 0 if direction else np.sign(push(t, y))
    return [*y, passes]


def result_of(model, backend, step, scale):
    fmu = Fmu(model, backend).start(scale=scale).step(step, round(STOP / step))
    return [fmu["x"] / scale, fmu["v"] / scale, fmu["passes"]]


@pytest.mark.parametrize("seed", range(6))
def test_a_random_model_has_one_result_and_it_is_the_independent_one(seed):
    design = Design.random(seed)
    model, expected = model_of(design), solution_of(design)
    for step in (1e-4, 1e-2, 1.0):
        for scale in (1e-15, 1.0, 1e15):
            assert result_of(model, "native", step, scale) == pytest.approx(expected, abs=ACCURACY), (step, scale)
    scale = 10.0 ** (6 * seed - 15)
    assert result_of(model, "python", 1.0, scale) == pytest.approx(result_of(model, "native", 1.0, scale), abs=1e-9)
