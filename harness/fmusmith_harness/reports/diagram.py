"""Lays out the connection diagram: components in the order of a step, forward links above and the others below."""

from dataclasses import dataclass

from fmusmith_harness.names import whole_name
from fmusmith_harness.planning.plan import Plan

LETTER = 7.4
BOX_HEIGHT = 52
GAP = 64
LANE = 26


@dataclass
class Box:
    name: str
    model: str
    x: float
    width: float


@dataclass
class Arrow:
    points: str
    label: str
    title: str
    x: float
    y: float


@dataclass
class Diagram:
    boxes: list[Box]
    arrows: list[Arrow]
    top: float
    width: float
    height: float


def lay_out(plan: Plan) -> Diagram:
    boxes, x = {}, 12.0
    for name in plan.order:
        model = plan.members[name].fmu.name
        boxes[name] = Box(name, model, x, max(120, LETTER * max(len(name), len(model)) + 24))
        x += boxes[name].width + GAP
    bundles: dict[tuple[str, str], dict[str, str]] = {}
    for (member, output), link in plan.wiring.connections:
        bundles.setdefault((member.name, link.target[0].name), {})[link.text] = whole_name(output.name)

    def is_forward(pair: tuple[str, str]) -> bool:
        return boxes[pair[0]].x < boxes[pair[1]].x

    def anchor(name: str, pair: tuple[str, str], end: int) -> float:
        """Links to far components attach nearest to the middle, so that nested links do not cross."""

        def rank(entry: tuple[tuple[str, str], int]) -> tuple[bool, float]:
            distance = boxes[entry[0][1 - entry[1]]].x - boxes[name].x
            return distance > 0, -distance

        ends = sorted(
            ((p, e) for p in touching[name] for e in (0, 1) if p[e] == name and is_forward(p) == is_forward(pair)),
            key=rank,
        )
        return boxes[name].x + boxes[name].width * (ends.index((pair, end)) + 1) / (len(ends) + 1)

    touching = {name: [pair for pair in bundles if name in pair] for name in boxes}
    lanes: dict[bool, list[tuple[float, float, int]]] = {True: [], False: []}
    arrows = []
    for pair in sorted(bundles, key=lambda pair: abs(boxes[pair[0]].x - boxes[pair[1]].x)):
        start, end = anchor(pair[0], pair, 0), anchor(pair[1], pair, 1)
        low, high = sorted((start, end))
        taken = lanes[is_forward(pair)]
        lane = 1 + max((used for a, b, used in taken if a < high and low < b), default=0)
        taken.append((low, high, lane))
        edge, y = (0, -LANE * lane) if is_forward(pair) else (BOX_HEIGHT, BOX_HEIGHT + LANE * lane)
        names, room = ", ".join(dict.fromkeys(bundles[pair].values())), max(int((high - low) / 5.8), 8)
        label = names if len(names) <= room else f"{names[: room - 1]}…"
        points = f"{start:.0f},{edge} {start:.0f},{y} {end:.0f},{y} {end:.0f},{edge}"
        arrows.append(Arrow(points, label, "\n".join(bundles[pair]), (low + high) / 2, y - 5))
    above, below = (LANE * max((lane for _, _, lane in lanes[side]), default=0) for side in (True, False))
    return Diagram(list(boxes.values()), arrows, -above - 20, x - GAP + 12, above + below + BOX_HEIGHT + 30)
