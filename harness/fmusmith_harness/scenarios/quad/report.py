"""The section of a report that shows the map and the quad's path over it."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fmusmith_harness.reports.report import page
from fmusmith_harness.results.result import BaseResult

Floats = NDArray[np.float64]
# These keep the page small however long the run was.
MOST_FRAMES, MOST_BEAMS, MOST_FOOTPRINTS = 500, 91, 3000


def map_section(result: BaseResult) -> str:
    """The map, the path and the swept footprint, with an animation of the vehicle and its beams."""
    path = result.scenario.plugin_files.get("map") if result.scenario else None
    if path is None:
        return ""
    # Every report asks for this section, and only those with a map should wait for the quad's models.
    from fmusmith_models.quad.maps import Map

    field = Map.load(path)
    # The run's own values, which the scenario may have set over the map's.
    holder, pilot = _component(result, "border[1]"), _component(result, "goal_radius")
    shapes = {
        name: _array(result, f"{holder}.{name}") if holder else np.array(getattr(field, name))
        for name in ("border", "circles", "boxes")
    }
    circles, boxes = shapes["circles"].reshape(-1, 3), shapes["boxes"].reshape(-1, 5)
    size = shapes["border"] if shapes["border"].all() else np.array(field.border)
    vehicle = _component(result, "initial_pose[3]", "wheelbase", "length", "width")
    has_path = len(result.time) and _is_recorded(result, f"{vehicle}.pose", 3)
    return page(
        Path(__file__).with_name("templates") / "map.html",
        name=path.name,
        has_run=len(result.time) > 0,
        size=size.tolist(),
        circles=circles[circles[:, 2] > 0].tolist(),
        boxes=boxes[boxes[:, 2:4].min(axis=1) > 0].tolist(),
        goal=_array(result, f"{pilot}.goal").tolist() if pilot else field.goal,
        goal_radius=result.parameters.get(f"{pilot}.goal_radius", size.max() / 150),
        motion=_motion(result, vehicle, pilot) if vehicle and has_path else None,
    )


def _component(result: BaseResult, *parameters: str) -> str | None:
    """The first that has these parameters, whatever its class is called."""
    names = result.provenance["components"]
    return next((name for name in names if all(f"{name}.{p}" in result.parameters for p in parameters)), None)


def _array(result: BaseResult, name: str) -> Floats:
    return np.array([value for key, value in result.parameters.items() if key.startswith(f"{name}[")], dtype=float)


def _is_recorded(result: BaseResult, name: str, least: int = 1) -> bool:
    return len(result.names.get(name, ())) >= least


def _spread(count: int, most: int) -> Any:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def _rounded(values: Floats, digits: int = 3) -> Any:
    return np.nan_to_num(values).round(digits).tolist()


def _motion(result: BaseResult, vehicle: str, pilot: str | None) -> dict[str, Any]:
    frames = _spread(len(result.time), MOST_FRAMES)
    rows: Floats = result.recording.rows()[frames]

    def sampled(name: str) -> Floats:
        return rows.take(result.names.get(name, []), axis=1)

    poses = np.nan_to_num(result[f"{vehicle}.pose"])
    body = {name: result.parameters[f"{vehicle}.{name}"] for name in ("wheelbase", "length", "width")}
    # Evenly along the path, and not in time, so that the footprints join up at any speed.
    travelled = np.append(0, np.hypot(*np.diff(poses[:, :2], axis=0).T).cumsum())
    marks = np.linspace(0, travelled[-1], int(min(8 * travelled[-1] / body["length"] + 2, MOST_FOOTPRINTS)))
    motion: dict[str, Any] = body | {
        "trail": _rounded(np.column_stack([np.interp(marks, travelled, column) for column in poses.T])),
        "time": _rounded(result.time[frames]),
        "poses": _rounded(poses[frames]),
        "speeds": _rounded(sampled(f"{vehicle}.speed"), 2),
        "wheels": _rounded(sampled(f"{vehicle}.wheel_steering"), 2),
        "track": result.parameters.get(f"{vehicle}.track", body["width"]),
        "plans": _rounded(sampled(f"{pilot}.planned_path"), 2),
        "angles": [],
    }
    laser = _component(result, "aperture", "mount_offset", "border[1]")
    if laser and _is_recorded(result, f"{laser}.range", 2) and result.plan:
        # Some of the beams may have been left out of the recording.
        fan = [name for name in result.plan.members[laser].fmu.variables if name.startswith("range[")]
        angles = np.linspace(-0.5, 0.5, len(fan)) * result.parameters[f"{laser}.aperture"]
        recorded = [index for index, name in enumerate(fan) if f"{laser}.{name}" in result]
        shown = _spread(len(recorded), MOST_BEAMS)
        motion["angles"] = _rounded(angles[recorded][shown], 5)
        motion["ranges"] = _rounded(sampled(f"{laser}.range")[:, shown], 2)
        motion["mount"] = result.parameters[f"{laser}.mount_offset"]
    return motion
