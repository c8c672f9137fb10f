"""Lines against a rising x, drawn by uPlot."""

import math
from typing import Any

import numpy as np

from fmusmith_harness.expressions import Block
from fmusmith_harness.results.plots import COLORS
from fmusmith_harness.studio.page import Page

FONTS = {"font": "11px sans-serif", "labelFont": "11px sans-serif", "labelSize": 16}


class LineChart:
    def __init__(self, page: Page, across: str, unit: str, labels: list[str], *, dashed: bool = False) -> None:
        self.across, self.unit = across, unit
        looks = {"width": 1.5, "points": {"show": False}}
        lines: list[Any] = [
            {"label": label, "stroke": color, "dash": (6, 4) * (dashed and number % 2)} | looks
            for number, (label, color) in enumerate(zip(labels, COLORS))
        ]
        # Given no points at all, viser's chart loses its x scale for good.
        self.blank = np.array([[0.0, 1.0], *[[np.nan] * 2] * len(labels)]).T
        self.handle = page.gui.add_uplot(
            tuple(self.blank.T),
            ({"label": across}, *lines),
            scales={"x": {"time": False}},
            axes=self._axes(0),
            height=160,
            padding=(8, 12, 4, 0),
        )

    def show(self, points: Block) -> None:
        """x, then each line. uPlot's ticks have three decimals at most, so a power of ten goes into the label."""
        x, *lines = (points if len(points) else self.blank).T
        largest = float(np.abs(lines).max(initial=0.0, where=np.isfinite(lines)))
        power = 0 if 0.05 <= largest < 1e4 or largest < 1e-30 else 3 * math.floor(math.log10(largest) / 3)
        if (axes := self._axes(power)) != self.handle.axes:
            self.handle.axes = axes
        self.handle.data = (x.copy(), *(line / 10.0**power for line in lines))

    def _axes(self, power: int) -> Any:
        label = f"1e{power} {self.unit}" if power else self.unit
        return {"label": self.across, "size": 28, **FONTS}, {"label": label, "space": 22, **FONTS}
