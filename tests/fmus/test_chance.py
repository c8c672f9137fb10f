import datetime
import functools
import itertools
import logging
import os
import random
import secrets
import threading
import time
import uuid

import numpy as np
import pytest
from scipy import stats
from scipy.stats import norm

from fmusmith import InputError, Model, Output, every, simulate
from fmusmith.math import interp

GENERATOR = np.random.default_rng(1)
COUNTER = itertools.cycle([0, 0, 1])
SAMPLES = (float(n) for n in itertools.count())
CLOCK = functools.partial(time.perf_counter)


class Dice:
    def roll(self):
        return GENERATOR.random() < 1e-9


def sampling(value):
    class Sampled(Model):
        y = Output()

        @every(1.0)
        def sample(self):
            self.y = value() + interp(self.time, [0, 1], [0, 0])

    return Sampled


def starting(value):
    class Started(Model):
        y = Output()

        def initialize(self):
            self.y = value()

    return Started


@pytest.mark.parametrize("model", [sampling, starting])
@pytest.mark.parametrize(
    "value",
    [
        lambda: int(time.time()),
        lambda: time.localtime().tm_year,
        lambda: datetime.datetime.now(datetime.UTC).year,
        lambda: np.datetime64("today").astype(int),
        lambda: CLOCK() % 1,
        lambda: random.random() < 1e-9,
        lambda: random.Random().gauss(0, 1),
        lambda: random.SystemRandom().random(),
        lambda: secrets.randbelow(2),
        lambda: os.urandom(1)[0],
        lambda: uuid.uuid4().int % 2,
        lambda: np.random.rand() < 1e-9,
        lambda: np.random.default_rng().random() < 1e-9,
        lambda: np.random.RandomState().randn(),
        lambda: stats.bernoulli.rvs(1e-9),
        lambda: Dice().roll(),
        lambda: next(COUNTER),
        lambda: sum(itertools.islice(SAMPLES, 2)),
    ],
)
def test_the_clock_and_chance_are_never_frozen_into_a_trace(model, value):
    with pytest.raises(InputError, match=r"^test_chance.py:\d+: .* for ever"):
        simulate(model(value), 1, 1)


@pytest.fixture
def another_thread_draws():
    done = threading.Event()

    def draw():
        while not done.wait(1e-5):
            random.random(), np.random.rand(), time.time(), uuid.uuid4()

    thread = threading.Thread(target=draw)
    thread.start()
    yield
    done.set()
    thread.join()


def timed():
    start = time.time()
    logging.getLogger(__name__).warning("took %g s", time.time() - start)
    return 1.0


@pytest.mark.parametrize(
    "value",
    [
        lambda: np.random.default_rng(3).normal(),
        lambda: np.random.RandomState(3).randn(),
        lambda: random.Random(3).gauss(0, 1),
        lambda: norm.cdf(0.3) + norm.rvs(random_state=3),
        lambda: datetime.date(2020, 3, 1).toordinal(),
        lambda: next(iter([2.0])),
        timed,
    ],
)
def test_constants_from_a_fixed_seed_are_taken_whatever_other_threads_do(another_thread_draws, value):
    assert simulate(sampling(value), 1, 1)["y"][0] == value()
