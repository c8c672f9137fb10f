"""How often the navigators arrive: on random fields, and on the BARN worlds in $FMUSMITH_DATA/barn.

The navigators were tuned on seeds below 100, and on the BARN worlds whose number is not a multiple of 12.
"""

import math
import os
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.timing import Row
from fmusmith_harness import Scenario, sweep
from fmusmith_harness.studies.sweeps.cases import Case
from fmusmith_models.quad.maps import Map, random_field

SEEDS = range(1000, 1500)
BARN_WORLDS = range(0, 300, 6)
# BARN's x is negative, and its worlds have no border of their own.
BARN_SHIFT = (10.0, 1.0)
BARN_BODY = {"length": 0.46, "width": 0.42, "wheelbase": 0.3}
BARN_LOCK = {"max_steering": math.radians(35)}
BARN_LASER = {"beams": 720, "aperture": math.radians(270), "max_range": 30.0, "mount_offset": 0.15}


def _values(field: Map) -> dict[str, Any]:
    shapes = {name: np.asarray(value).tolist() for name, value in field.parameters().items()}
    mapped = {f"{component}.{name}": value for component in ("laser", "referee") for name, value in shapes.items()}
    return mapped | {"quad.initial_pose": list(field.start), "navigator.goal": list(field.goal)}


def _run(name: str, fields: list[Map], settings: dict[str, Any]) -> list[Case]:
    """The maps go in as parameters, so that all cases share one plan."""
    checks = [
        {"name": "arrives", "expression": "navigator.arrived", "measure": "eventually"},
        {"name": "clearance", "expression": "referee.least_clearance", "measure": "final"},
    ]
    until = "navigator.arrived or referee.contact" + " or navigator.no_way" * (name == "quad-field")
    scenario = Scenario.load(name).changed(settings | _values(fields[0]), checks=checks, plots=[], until=until)
    cases = [{key: value for key, value in _values(field).items() if ".max_" not in key} for field in fields]
    return sweep(scenario, cases=cases).cases


def _outcome(cases: list[Case]) -> str:
    assert not any(case.failure for case in cases), next(case.failure for case in cases if case.failure)
    clearances = np.array([case.metrics["clearance"] for case in cases])
    times = [case.time for case, clearance in zip(cases, clearances) if case.verdicts[0].passed and clearance > 0]
    arrivals = f"{len(times)} of {len(cases)} arrive" + (f" (median {np.median(times):.1f} s)" if times else "")
    return f"{arrivals}, {np.sum(clearances <= 0)} touch, least clearance {clearances.min():.2f} m"


def _barn_row() -> Row:
    work = "the 50 BARN worlds, wheelbase 0.3 m, lock 35°"
    if "FMUSMITH_DATA" not in os.environ:
        return Row(work, "FMUSMITH_DATA is not set")
    x, y = np.add(BARN_SHIFT, (-2.25, 3)).tolist()
    empty = Map(border=(16, 20), start=(x, y, 1.57), goal=(x, y + 10))
    table = Path(os.environ["FMUSMITH_DATA"], "barn", "cylinders.csv")
    fields = [empty.with_table(table, BARN_SHIFT, {"world": world}) for world in BARN_WORLDS]
    components = {
        "quad": BARN_BODY | BARN_LOCK | {"track": 0.36},
        "referee": BARN_BODY,
        "laser": BARN_LASER,
        "navigator": BARN_BODY | BARN_LOCK | BARN_LASER | {"max_speed": 2.0},
    }
    settings = {f"{component}.{name}": value for component, own in components.items() for name, value in own.items()}
    cases = _run("quad-field", fields, settings | {"stop": 100.0})
    ours = f"{_outcome(cases)}; of those not tuned on, {_outcome(cases[::2])}"
    return Row(work, ours, "BARN's DWA, as published", "85 to 88 % arrive, 5 % touch", "90 % arrive; no contact")


def measure() -> list[Row]:
    fields = [random_field(seed) for seed in SEEDS]
    ours, reactive = (_outcome(_run(name, fields, {})) for name in ("quad-field", "quad-reactive"))
    work = f"{len(fields)} fields of 45 obstacles, gaps of 4 m"
    return [Row(work, ours, "the thesis's method", reactive, "99 % arrive; no contact"), _barn_row()]
