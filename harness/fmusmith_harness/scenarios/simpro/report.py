"""The report of the SIMPRO platform's analyses."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from fmusmith.support.outputs import check_replaceable
from fmusmith_harness.reports.chart import Chart, Line
from fmusmith_harness.reports.plots import COLORS
from fmusmith_harness.reports.report import drawn, figure, page
from fmusmith_harness.results.ownership import PAGE
from fmusmith_models.simpro.analysis import THESIS_RANGE, Analysis, Demand, Floats, grid
from fmusmith_models.simpro.motions import Manoeuvre

Painter = Callable[[Axes], None]
MOST_POINTS = 4000
# Near stall, the opening that a change of force needs grows without bound.
MOST_SHOWN = 5


class Finding(NamedTuple):
    name: str
    holds: bool
    detail: str


def _span(values: Any, unit: str = "", digits: int = 1) -> str:
    return f"{np.min(values):.{digits}f} to {np.max(values):.{digits}f}{unit}"


def _each(values: Floats, unit: str, digits: int = 0) -> str:
    return " and ".join(_span(values[..., i], unit, digits) for i in range(2))


def findings(analysis: Analysis, demand: Demand) -> list[Finding]:
    """Whether the design covers its range and follows the motion."""
    capacity, static = analysis.capacity, analysis.static_force
    stroke = f"of a stroke of {1e3 * analysis.kinematics.stroke:g} mm"
    nearest = analysis.nearest_singularity
    singular = (
        "none within a right angle"
        if nearest is None
        else f"the nearest is {np.degrees(np.hypot(*nearest)):.1f}° from level"
    )
    return [
        Finding(
            "the range lies within the stroke",
            bool(analysis.clearance(analysis.poses).min() >= 0),
            f"extensions of {_each(1e3 * analysis.extension, ' mm', 1)}, {stroke}",
        ),
        Finding(
            "the range holds no singularity",
            bool(analysis.determinant(analysis.poses).min() > 0),
            f"{singular}; the condition number is at most {analysis.condition.max():.3f}",
        ),
        Finding(
            "the cylinders hold the cabin anywhere in the range",
            bool(capacity.usage(static, np.zeros_like(static)).max() <= 1),
            f"{_each(static, ' N')}; they stall at {-capacity.stall_pull:.0f} and {capacity.stall_push:.0f} N",
        ),
        Finding(
            "the motion lies within the stroke",
            demand.within_stroke,
            f"extensions of {_each(1e3 * demand.extension, ' mm')}, {stroke}",
        ),
        Finding(
            "the cylinders can give the motion",
            bool(demand.usage.max() <= 1),
            f"up to {abs(demand.force).max():.0f} N and {abs(demand.speed).max():.3f} m/s: "
            + (
                f"{demand.usage.max():.0%} of what they can give"
                if demand.usage.max() < np.inf
                else "past their top speed"
            ),
        ),
        Finding(
            "the valves can pass the air for it",
            bool(demand.valve.max() <= 1),
            f"at least {demand.valve.max():.0%} open, at the most favourable pressures"
            if demand.valve.max() < MOST_SHOWN
            else f"over {MOST_SHOWN} times their flow is needed",
        ),
    ]


def thesis_table(analysis: Analysis) -> list[tuple[str, str, str, str]]:
    """Each quantity of table 2.1, its value there, ours, and why they differ."""
    design, coupling = analysis.design, analysis.coupling

    def given(title: str, thesis: list[float], ours: Any, unit: str, note: str) -> tuple[str, str, str, str]:
        theirs_text, ours_text = (f"{', '.join(f'{v:g}' for v in np.ravel(x))} {unit}" for x in (thesis, ours))
        return title, theirs_text, ours_text, note if np.allclose(thesis, ours) else "Set otherwise for this analysis."

    def stroke_for(lowest: float, highest: float) -> float:
        return float(1e3 * np.ptp(analysis.kinematics.inverse(grid(lowest, highest, 33)), axis=(0, 1)).max())

    def reach(row: int) -> str:
        return " to ".join(
            f"{angle:.1f}°" if np.isfinite(angle) else "no stop" for angle in np.degrees(analysis.reach[row])
        )

    low, high = THESIS_RANGE
    rounding = stroke_for(low - np.radians(0.5), high + np.radians(0.5)) - stroke_for(low, high)
    return [
        given("Mass of the cabin", [500], design["cabin_mass"], "kg", "Taken from the thesis."),
        given(
            "Centre of mass",
            [0, 0, 700],
            1e3 * design["com"],
            "mm",
            "Taken from the thesis, which does not say from where; the pivot is assumed.",
        ),
        (
            "Pitch",
            "13°, 19°",
            reach(0),
            "The signs are lost in our copy, and are read as −13° to +19°. Ours is where a cylinder meets its stop. "
            f"It follows from the stroke, and from an assumed extension of {1e3 * design['level_extension']:g} mm "
            f"with the cabin level. Read as ±19°, the range would take {stroke_for(-high, high):.0f} mm of stroke.",
        ),
        (
            "Roll",
            "13°, 19°",
            reach(1),
            "As for pitch. This is the reach at zero pitch; pitching shortens cylinder 2's travel for the same roll.",
        ),
        given("Origin to each cylinder", [560], 1e3 * design["arm"], "mm", "Taken from the thesis."),
        (
            "Greatest elongation",
            "320 mm",
            f"{stroke_for(low, high):.0f} mm used of {1e3 * design['stroke']:g} mm",
            "The thesis gives the cylinder's whole stroke; ours is the part that −13° to +19° takes, with an assumed "
            f"{1e3 * design['height']:g} mm from the lower joints up to the pivot. Rounding both angles to whole "
            f"degrees accounts for up to {rounding:.0f} mm.",
        ),
        (
            "Coupling (section 2.2)",
            "none",
            f"up to {np.degrees(abs(coupling.drift).max()):.2f}° of roll",
            "Exact for cylinder 1, whose upper joint lies on the roll axis. Pitch swings the upper joint of "
            "cylinder 2 as soon as the cabin is rolled.",
        ),
    ]


def _pose_axes(axes: Axes) -> None:
    axes.set(xlabel="pitch [deg]", ylabel="roll [deg]")


def _map(analysis: Analysis, values: Floats) -> Painter:
    def paint(axes: Axes) -> None:
        pitch, roll = np.degrees(analysis.poses).transpose(2, 0, 1)
        if np.ptp(values) > 1e-12:
            filled = axes.contourf(pitch, roll, values, 10, cmap="Blues", alpha=0.55)
            lines = axes.contour(pitch, roll, values, filled.levels, colors="#344054", linewidths=0.6)
            axes.clabel(lines, fmt="%g", fontsize=8)
        _pose_axes(axes)

    return paint


def _outline(analysis: Analysis, *, singularities: bool) -> Painter:
    def paint(axes: Axes) -> None:
        low, high = np.degrees(analysis.angle_range)
        extent = np.nan_to_num(abs(analysis.reach), nan=np.pi / 2).max()
        extent = np.pi / 2 if singularities else 1.25 * max(extent, *map(abs, analysis.angle_range))
        poses = grid(-extent, extent, 121)
        pitch, roll = np.degrees(poses).transpose(2, 0, 1)
        axes.contourf(pitch, roll, analysis.clearance(poses), [0, np.inf], colors=[COLORS[0]], alpha=0.25)
        axes.plot([], [], color=COLORS[0], label="within the stroke")
        axes.plot([low, high, high, low, low], [low, low, high, high, low], "--", color=COLORS[1], label="the range")
        if singularities:
            axes.contour(pitch, roll, analysis.determinant(poses), [0], colors=[COLORS[3]])
            axes.plot([], [], color=COLORS[3], label="singular")
        _pose_axes(axes)

    return paint


def _cylinders(title: str, x: Floats, y: Floats, unit: str, x_label: str = "time [s]") -> Chart:
    # The extremes are drawn however long the motion is.
    rows = np.unique([*range(0, len(y), len(y) // MOST_POINTS + 1), *y.argmin(0), *y.argmax(0)])
    first, second = ((np.broadcast_to(x, y.shape)[rows, i], y[rows, i]) for i in range(2))
    lines = [Line(*first, COLORS[0], "cylinder 1"), Line(*second, COLORS[1], "cylinder 2", "dashed")]
    return Chart(title, x_label, unit, lines)


def _motion_charts(analysis: Analysis, demand: Demand) -> list[Chart]:
    out, back = analysis.capacity.top_speed
    speeds = np.linspace(-back, out, 801)
    least, greatest = analysis.capacity.limits(speeds)
    outline = np.r_[speeds, speeds[::-1], -back], np.r_[greatest, least[::-1], greatest[0]]
    envelope = _cylinders("Force against speed", demand.speed, demand.force, "force [N]", "speed [m/s]")
    envelope.lines.append(Line(*outline, COLORS[3], "what a cylinder can give"))
    time = demand.manoeuvre.time[:, None]
    return [
        envelope,
        _cylinders("Share of what the cylinders can give", time, 100 * demand.usage, "%"),
        _cylinders("Least opening of the valves", time, 100 * demand.valve.clip(max=MOST_SHOWN), "%"),
        _cylinders("Extension", time, 1e3 * demand.extension, "mm"),
        _cylinders("Force", time, demand.force, "N"),
        _cylinders("Speed", time, demand.speed, "m/s"),
    ]


def _sections(analysis: Analysis, demand: Demand) -> dict[str, list[dict[str, Any]]]:
    def mapped(title: str, values: Floats) -> dict[str, Any]:
        return figure(title, _map(analysis, values), tall=True)

    coupling = analysis.coupling
    return {
        "Workspace and singularities": [
            figure("Workspace", _outline(analysis, singularities=False), tall=True),
            figure("Singular poses", _outline(analysis, singularities=True), tall=True),
            mapped("Extension of cylinder 2 [mm]", 1e3 * analysis.extension[..., 1]),
            mapped("Condition number of the Jacobian", analysis.condition),
        ],
        "Static forces": [
            mapped(f"Cylinder {i + 1} [N]; positive pushes", analysis.static_force[..., i]) for i in range(2)
        ],
        f"The motion: {demand.manoeuvre.name}": [drawn(chart) for chart in _motion_charts(analysis, demand)],
        "Coupling between the axes": [
            mapped("Roll for each degree of pitch, with cylinder 2 held [deg]", coupling.kinematic),
            mapped("Error in roll if the axes are taken as independent [deg]", np.degrees(coupling.drift)),
            mapped("Inertia shared by the two cylinders [% of their own]", 100 * coupling.inertial),
        ],
    }


def write_report(analysis: Analysis, path: str | os.PathLike[str], manoeuvre: Manoeuvre | None = None) -> list[Finding]:
    """Writes one self-contained page, and gives its findings."""
    check_replaceable(Path(path), PAGE.is_on)
    demand = analysis.demand(manoeuvre)
    found = findings(analysis, demand)
    text = page(
        Path(__file__).with_name("templates") / "simpro.html",
        findings=found,
        angle_range=_span(np.degrees(analysis.angle_range), "°"),
        motion=demand.manoeuvre.name,
        parameters=analysis.parameters,
        table=thesis_table(analysis),
        sections=_sections(analysis, demand),
    )
    PAGE.write(Path(path), text)
    return found
