"""What the benchmarks share: a row of the table, and clocks around Python calls and around FMU calls made from C."""

import ctypes
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import fmpy
from fmpy.fmi2 import FMU2Slave

from fmusmith.building import build_cached
from fmusmith.native import zig


@dataclass
class Row:
    """`ours` and `theirs` are seconds, or text where the figure is no time. `target` is a least ratio, or text."""

    work: str
    ours: float | str
    peer: str = ""
    theirs: float | str | None = None
    target: float | str | None = None

    def __str__(self) -> str:
        is_ratio = isinstance(self.ours, float) and isinstance(self.theirs, float)
        ratio = self.theirs / self.ours if is_ratio else None
        target = f"{self.target:g}x" if isinstance(self.target, int | float) else self.target or ""
        missed = ", **missed**" if ratio and isinstance(self.target, int | float) and ratio < self.target else ""
        peer = ": ".join(filter(None, (self.peer, duration(self.theirs))))
        shown = "" if ratio is None else f"{ratio:.0f}x" if ratio >= 100 else f"{ratio:.3g}x"
        return f"| {self.work} | {duration(self.ours)} | {peer} | {shown} | {target}{missed} |"


def duration(seconds: float | str | None) -> str:
    if not isinstance(seconds, float):
        return seconds or ""
    seconds = float(f"{seconds:.3g}")
    scale, unit = next(pair for pair in ((1, "s"), (1e-3, "ms"), (1e-6, "µs"), (0, "ns")) if abs(seconds) >= pair[0])
    return f"{seconds / (scale or 1e-9):.3g} {unit}"


def fastest(action: Callable[[], object], repeats: int = 5) -> float:
    """Seconds; the least of several runs is the one that the rest of the machine disturbed least."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        action()
        times.append(time.perf_counter() - began)
    return min(times)


def native(model: Any, **options: Any) -> Path:
    return build_cached(model, options, backend="native", target="host")


@cache
def _driver() -> Any:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        zig.cc(["-O2", "-shared", "-fPIC", Path(__file__).with_name("driver.c"), "-o", "driver.so"], Path(folder))
        return ctypes.CDLL(str(Path(folder, "driver.so")))


@contextmanager
def started(path: Path, values: dict[str, Any] | None = None) -> Iterator[tuple[FMU2Slave, dict[str, int]]]:
    """An initialised instance, and the value reference of each variable. `values` are by the FMU's own names."""
    description = fmpy.read_model_description(path, validate=False)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        fmpy.extract(path, folder)
        slave = fmpy.instantiate_fmu(folder, description)
        slave.setupExperiment(startTime=0.0)
        fmpy.simulation.apply_start_values(slave, description, values or {})
        slave.enterInitializationMode()
        slave.exitInitializationMode()
        yield slave, {variable.name: variable.valueReference for variable in description.modelVariables}
        slave.fmi2FreeInstance(slave.component)


def step_from_c(
    path: Path,
    step: float,
    count: int,
    *,
    values: dict[str, Any] | None = None,
    read: Sequence[str] = (),
    vary: dict[str, float] | None = None,
    repeats: int = 5,
) -> float:
    """Seconds for one step with its gets, from a loop in C; each repeat starts a new instance.

    The Real inputs in `vary` are set before every step, a hair off the given value, as a controller would set them.
    """

    def array(kind: Any, items: Sequence[Any]) -> Any:
        return (kind * len(items))(*items)

    def once() -> float:
        with started(path, values) as (slave, references):
            inputs = vary or {}
            functions = (slave.dll.fmi2SetReal, slave.dll.fmi2DoStep, slave.dll.fmi2GetReal)
            arguments = (
                *(*functions, ctypes.c_void_p(slave.component), ctypes.c_double(step), count),
                *(array(ctypes.c_uint, [references[n] for n in inputs]), array(ctypes.c_double, list(inputs.values()))),
                *(len(inputs), array(ctypes.c_uint, [references[name] for name in read]), len(read)),
            )
            drive = _driver().drive
            began = time.perf_counter()
            status = drive(*arguments)
            seconds = time.perf_counter() - began
        if status:
            raise RuntimeError(f"{path.name} failed during the benchmark")
        return seconds / count

    return min(once() for _ in range(repeats))
