"""Lines against a rising x, drawn by uPlot."""

import math
from typing import Any

import numpy as np

from fmusmith_harness.reports.plots import COLORS
from fmusmith_harness.spec.expressions import Block
from fmusmith_harness.studio.page import Page

FONTS = {"font": "11px sans-serif", "labelFont": "11px sans-serif", "labelSize": 16}


class LineChart:
    def __init__(
        self, page: Page, container: Any, across: str, unit: str, labels: list[str], *, dashed: bool = False
    ) -> None:
        self.page, self.container, self.across, self.unit = page, container, across, unit
        looks = {"width": 1.5, "points": {"show": False}}
        self.lines: list[Any] = [
            {"label": label, "stroke": color, "dash": (6, 4) if dashed and number % 2 else ()} | looks
            for number, (label, color) in enumerate(zip(labels, COLORS))
        ]
        # Given no points at all, viser's chart loses its x scale for good.
        self.blank = np.array([[0.0, 1.0], *[[np.nan] * 2] * len(labels)]).T
        self._add(tuple(self.blank.T), 0, None)

    def show(self, points: Block) -> None:
        """x, then each line. uPlot's ticks have three decimals at most, so a power of ten goes into the label."""
        x, *lines = (points if len(points) else self.blank).T
        largest = float(np.abs(lines).max(initial=0.0, where=np.isfinite(lines)))
        power = 0 if 0.05 <= largest < 1e4 or largest < 1e-30 else 3 * math.floor(math.log10(largest) / 3)
        data = (x.copy(), *(line / 10.0**power for line in lines))
        if power == self.power:
            self.handle.data = data
        else:
            # Given new axes along with new data, viser's chart takes the change of range for a zoom, and keeps it.
            order = self.handle.order
            self.handle.remove()
            self._add(data, power, order)

    def _add(self, data: Any, power: int, order: float | None) -> None:
        label = f"1e{power} {self.unit}" if power else self.unit
        axes: Any = {"label": self.across, "size": 28, **FONTS}, {"label": label, "space": 22, **FONTS}
        series: Any = ({"label": self.across}, *self.lines)
        self.power = power
        with self.container:
            self.handle = self.page.gui.add_uplot(
                data, series, scales={"x": {"time": False}}, axes=axes, height=160, padding=(8, 12, 4, 0), order=order
            )
