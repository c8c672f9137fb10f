"""What a plot shows, and where that lies in a picture. Importing Matplotlib would take longer than a whole run."""

import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from fmusmith_harness.expressions import Block

WIDTH, LEFT, RIGHT, TOP, BELOW = 446, 56, 435, 14, 33
MARGIN = 0.05
# A run that diverges ends near the largest float, where a difference would overflow.
LARGEST = 1e300


@dataclass
class Line:
    x: Block
    y: Block
    color: str
    label: str = ""
    style: Literal["solid", "dashed", "dots", "crosses"] = "solid"


@dataclass
class Band:
    x: Block
    low: Block
    high: Block
    color: str
    opacity: float


@dataclass
class Chart:
    """`levels` are limits, drawn across it. A path has equal scales."""

    title: str
    x_label: str = "time [s]"
    y_label: str = ""
    lines: list[Line] = field(default_factory=list)
    bands: list[Band] = field(default_factory=list)
    levels: list[float] = field(default_factory=list)
    is_path: bool = False


@dataclass(frozen=True)
class Axis:
    """The values from `low` to `high` lie from `start` to `end` in the picture."""

    low: float
    high: float
    start: float
    end: float

    def place(self, values: Block | float) -> Block:
        shares = (np.clip(values, -LARGEST, LARGEST) - self.low) / (self.high - self.low)
        return np.asarray(self.start + shares * (self.end - self.start), float).round(1)

    @property
    def scale(self) -> float:
        return (self.high - self.low) / abs(self.end - self.start)

    def widened(self, scale: float) -> "Axis":
        middle, half = (self.low + self.high) / 2, scale * abs(self.end - self.start) / 2
        return Axis(middle - half, middle + half, self.start, self.end)

    def ticks(self, spacing: float) -> tuple[dict[str, Block], str]:
        """The places of round values, by their labels; and the factor and offset that keep those short."""
        power = math.floor(math.log10(spacing * self.scale))
        multiple = next(m for m in (1, 2, 5, 10) if m * 10.0**power >= spacing * self.scale)
        multiple, power = (1, power + 1) if multiple == 10 else (multiple, power)
        step = multiple * 10.0**power
        values = step * np.arange(
            math.ceil(self.low / step - 1e-6), math.floor(self.high / step + 1e-6) + 1, dtype=float
        )
        size = max(abs(self.low), abs(self.high))
        offset = round((self.low + self.high) / 2, -power - 1) if size > 1e4 * step else 0.0
        magnitude = math.floor(math.log10(max(abs(self.low - offset), abs(self.high - offset))))
        exponent = 0 if -3 <= magnitude < 6 else magnitude
        shown = np.round((values - offset) / step) * multiple * 10.0 ** (power - exponent) + 0.0
        labels = [f"{value:.{max(exponent - power, 0)}f}".replace("-", "−") for value in shown]
        note = f"×1e{exponent} " * bool(exponent) + f"{offset:+.15g}" * bool(offset)
        return dict(zip(labels, self.place(values))), note.replace("-", "−").strip()


def _axis(values: list[Block], margin: float, start: float, end: float) -> Axis:
    every = np.concatenate([[], *values])
    finite = every[np.isfinite(every)].clip(-LARGEST, LARGEST)
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)
    room = margin * (high - low)
    if high - low <= 1e-12 * abs(high) + 1 / LARGEST:
        room = MARGIN * (abs(high) if abs(high) > 1 / LARGEST else 1.0)
    return Axis(low - room, high + room, start, end)


class Picture:
    """A chart in the coordinates of chart.svg."""

    def __init__(self, chart: Chart) -> None:
        self.width, self.height = WIDTH, 288 if chart.is_path else 180
        lines, bands = chart.lines, chart.bands
        has_margin = chart.is_path or any(line.style in ("dots", "crosses") for line in lines)
        across = [*(line.x for line in lines), *(band.x for band in bands)]
        up = [*(line.y for line in lines), *(e for b in bands for e in (b.low, b.high)), np.array(chart.levels)]
        self.x, self.y = _axis(across, MARGIN * has_margin, LEFT, RIGHT), _axis(up, MARGIN, self.height - BELOW, TOP)
        if chart.is_path:
            scale = max(self.x.scale, self.y.scale)
            self.x, self.y = self.x.widened(scale), self.y.widened(scale)

    def _points(self, x: Block, y: Block) -> list[str]:
        return [f"{a:g} {b:g}" for a, b in zip(self.x.place(x).tolist(), self.y.place(y).tolist())]

    def stroke(self, line: Line) -> str:
        """SVG's path data. It breaks where a value is not finite, and a point by itself is a dot."""
        known = np.flatnonzero(np.isfinite(line.x) & np.isfinite(line.y))
        points = self._points(line.x[known], line.y[known])
        if mark := {"dots": "h0", "crosses": "m-2.5-2.5l5 5m0-5l-5 5"}.get(line.style):
            return "".join(f"M{point}{mark}" for point in points)
        is_first = np.diff(known, prepend=-2) > 1
        return "".join(f"M{point}h0" if first else f"L{point}" for point, first in zip(points, is_first))

    def area(self, band: Band) -> str:
        known = np.isfinite(band.low) & np.isfinite(band.high)
        x = band.x[known]
        return " ".join(self._points(np.r_[x, x[::-1]], np.r_[band.low[known], band.high[known][::-1]]))
