"""What a plot shows, whoever draws it."""

from dataclasses import dataclass, field
from typing import Literal

from fmusmith_harness.spec.expressions import Block

MOST_LINES = 10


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
