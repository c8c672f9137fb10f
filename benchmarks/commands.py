"""Whole commands as a user types them, on a usual input and on one ten times as large."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.master import ring
from benchmarks.solvers import Chain
from benchmarks.timing import Row, fastest, native
from fmusmith_harness import Scenario

ROOT = Path(__file__).parents[1]


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        environment = os.environ | {"FMUSMITH_CACHE": str(folder / "cache")}

        def seconds(line: str, repeats: int = 2) -> float:
            command = [sys.executable, "-m", "fmusmith_harness", *line.split()]
            options = {"cwd": folder, "env": environment, "check": True, "capture_output": True}
            return fastest(lambda: subprocess.run(command, **options), repeats)

        yield Row("`fmusmith --help`", seconds("--help", 5), target="0.3 s")
        yield Row("`run simpro-tracking`, with an empty cache", seconds("run simpro-tracking", 1), target="60 s")
        yield Row("`run simpro-tracking` again", seconds("run simpro-tracking", 3), target="about 2 s")
        yield Row("the same for 100 s", seconds("run simpro-tracking --set stop=100"))
        for model in ("examples/pendulum.py:Pendulum", "examples/kalman.py:Tracker"):
            yield Row(f"`build {model}`, all platforms", seconds(f"build {ROOT / model}", 1))
            yield Row("the same again", seconds(f"build {ROOT / model}"))
        for count in (20, 200):
            ring(count, 10_000).save(folder / "ring.toml")
            yield Row(f"`run`, {count} FMUs, 10 000 steps", seconds("run ring.toml"))
        for masses in (100, 1000):
            Scenario(stop=10, step=0.001, components={"chain": native(Chain, masses=masses)}).save(folder / "wide.toml")
            yield Row(f"`run`, {masses} columns, 10 000 steps", seconds("run wide.toml"))
            yield Row("`compare` of two such runs", seconds("compare out out"))
        for rows in (100_000, 1_000_000):
            table = np.c_[np.linspace(0, 10, rows), np.random.default_rng(0).random((rows, 10))]
            header = ",".join(["time", *(f"c{i}.u" for i in range(10))])
            np.savetxt(folder / "inputs.csv", table, delimiter=",", fmt="%.7g", header=header, comments="")
            inputs = {f"c{i}.u": {"file": folder / "inputs.csv"} for i in range(10)}
            ring(10, 10_000).changed(connections={}, inputs=inputs).save(folder / "fed.toml")
            yield Row(f"`run`, 10 inputs from a table of {rows} rows", seconds("run fed.toml"))
        for samples in (100, 1000):
            line = f"sweep simpro-step --random plant.cabin_mass=uniform:499,501 --samples {samples} -o sweep{samples}"
            yield Row(f"`sweep simpro-step`, {samples} cases", seconds(line, 1))
        for rows in (6_000, 60_000):
            time = np.arange(rows) / 100
            pulses = np.round(1000 * (time - np.sin(time)))
            np.savetxt(folder / "log.csv", np.c_[time, np.zeros((rows, 6)), -pulses, pulses], delimiter=",", fmt="%g")
            yield Row(f"`replay`, {rows} rows", seconds("replay log.csv"))
