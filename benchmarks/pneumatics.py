"""The pneumatic SIMPRO loop: its speed and its accuracy."""

import numpy as np

from benchmarks.timing import Row, fastest, native, step_from_c
from fmusmith_harness import Scenario
from fmusmith_models.simpro import PneumaticCylinder

SECONDS = 60.0


def _speed(name: str) -> list[Row]:
    scenario = Scenario.load(name).changed(stop=SECONDS)
    stepping: list[float] = []
    whole = fastest(lambda: stepping.append(scenario.run().provenance["seconds"]))
    work = f"{name}, {len(scenario.components)} FMUs, {SECONDS:g} s at 1 ms"
    return [
        Row(f"{work}: stepping and recording", min(stepping), "real time", SECONDS, 100),
        Row(f"{work}: with planning, and loading the cached FMUs", whole, "real time", SECONDS),
    ]


def _accuracy(share: float, target: float) -> Row:
    settings = {"plant.cabin_mass": 500 * share, "plant.inertia": share * np.array([215.0, 165.0, 215.0])}
    result = Scenario.load("simpro-pneumatic").run(settings=settings)
    error = np.column_stack([result["plant.pitch"], result["plant.roll"]]) - result["reference.position"]
    rms = np.degrees(np.sqrt(np.mean(error[result.time >= 2] ** 2, axis=0))).max()
    verdict = f"under {target:g}°" + ("" if rms < target else ", **missed**")
    return Row(f"simpro-pneumatic, RMS error with {share:.0%} of the believed cabin", f"{rms:.4f}°", target=verdict)


def measure() -> list[Row]:
    # A narrow opening keeps the air flowing for the whole run.
    step = step_from_c(native(PneumaticCylinder), 1e-3, 20_000, read=["force"], vary={"valve": 0.002})
    return [
        Row("PneumaticCylinder, one step of 1 ms", step),
        *_speed("simpro-pneumatic"),
        *_speed("simpro-cueing-drive"),
        _accuracy(1.0, 0.05),
        _accuracy(1.2, 0.1),
        _accuracy(0.8, 0.1),
    ]
