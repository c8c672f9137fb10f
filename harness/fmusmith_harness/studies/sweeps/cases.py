"""The cases of a sweep, and what comes of each."""

import itertools
import math
import zlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fmusmith.support.errors import MisuseError
from fmusmith_harness.planning.checks import Verdict
from fmusmith_harness.spec.schema import Distribution, Sweep

MOST_CASES = 1_000_000
# Settings and verdicts, which all stay in memory.
MOST_VALUES = 5_000_000
DEFAULT_SAMPLES = 100


@dataclass(slots=True)
class Case:
    """Numbered from 1. `time` is how far it ran."""

    number: int
    settings: dict[str, Any]
    verdicts: list[Verdict] = field(default_factory=list)
    failure: str | None = None
    time: float = math.nan

    @property
    def passed(self) -> bool:
        return not self.failure and all(verdict.passed for verdict in self.verdicts)

    @property
    def outcome(self) -> str:
        return "error" if self.failure else "pass" if self.passed else "fail"

    @property
    def metrics(self) -> dict[str, float]:
        return {verdict.name: verdict.value for verdict in self.verdicts}


def list_cases(sweep: Sweep, checks: int = 0) -> list[dict[str, Any]]:
    if not (sweep.cases or sweep.grid or sweep.random):
        raise MisuseError("there is nothing to vary; give --grid or --random, or a [sweep] table")
    if both := sweep.grid.keys() & sweep.random.keys():
        raise MisuseError(f"{min(both)} is both on the grid and random; keep one")
    if sweep.samples and not sweep.random:
        raise MisuseError("`samples` counts random draws, and nothing is random; add --random or leave it out")
    samples = sweep.samples or (DEFAULT_SAMPLES if sweep.random else 1)
    count = max(len(sweep.cases), 1) * math.prod(map(len, sweep.grid.values())) * samples
    if count > MOST_CASES:
        raise MisuseError(f"this is {count} cases, and the limit is {MOST_CASES}; thin the grid")
    each = max(map(len, sweep.cases), default=0) + len(sweep.grid) + len(sweep.random) + checks
    if count * each > MOST_VALUES:
        raise MisuseError(f"with {each} settings and checks, the limit is {MOST_VALUES // each} cases; thin the grid")
    # A stream for each name, so that adding a name or more samples leaves the other draws as they were.
    draws = {
        n: _draw(law, np.random.default_rng([sweep.seed, zlib.crc32(n.encode())]), count)
        for n, law in sweep.random.items()
    }
    points = itertools.product(range(samples), sweep.cases or [{}], itertools.product(*sweep.grid.values()))
    return [
        listed | dict(zip(sweep.grid, point)) | {name: values[index] for name, values in draws.items()}
        for index, (_, listed, point) in enumerate(points)
    ]


def _draw(law: Distribution, generator: np.random.Generator, count: int) -> list[Any]:
    if law.choice:
        return [law.choice[index] for index in generator.integers(len(law.choice), size=count)]
    values: Any
    if law.uniform:
        values = generator.uniform(*law.uniform, count)
    elif law.loguniform:
        values = np.exp(generator.uniform(math.log(law.loguniform[0]), math.log(law.loguniform[1]), count))
    elif law.normal:
        values = generator.normal(*law.normal, count)
    else:
        assert law.integers
        values = generator.integers(*law.integers, count, endpoint=True)
    return list(values.tolist())
