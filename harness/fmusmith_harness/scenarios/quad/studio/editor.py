"""Edits the map, by clicks and drags in the view and by exact values."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import viser

from fmusmith.support.errors import InputError
from fmusmith_harness.scenarios.quad.studio.drafts import map_of
from fmusmith_harness.scenarios.quad.studio.view import Item, QuadView
from fmusmith_harness.spec.expressions import Block
from fmusmith_harness.studio.page import DIM, Field, Form, Page, Panel, assign, block, number, paragraph
from fmusmith_harness.studio.session import Moment, Session
from fmusmith_models.quad.maps import Map

TOOLS = ("Selects", "Adds a circle", "Adds a box", "Places the start", "Places the goal")
NOTHING = "None"
LABELS = {
    "border": ("Border x [m]", "Border y [m]"),
    "start": ("Start x [m]", "Start y [m]", "Heading [°]"),
    "goal": ("Goal x [m]", "Goal y [m]"),
    "circles": ("x [m]", "y [m]", "Radius [m]"),
    "boxes": ("x [m]", "y [m]", "Box length [m]", "Box width [m]", "Angle [°]"),
}
SIZES = (*LABELS["border"], LABELS["circles"][2], *LABELS["boxes"][2:4])
NAMES = {"circles": "Circle", "boxes": "Box"}
GESTURES: dict[Any, str] = {None: "move", "shift": "resize", "cmd/ctrl": "turn"}


class MapEditor(Panel):
    def __init__(self, page: Page, session: Session, view: QuadView, edit: Callable[[Map], None]) -> None:
        self.page, self.session, self.view, self.edit = page, session, view, edit
        gui = page.gui
        self.tool = gui.add_dropdown("Click", TOOLS, hint="What a click on the field does")
        self.choice = gui.add_dropdown("Obstacle", [NOTHING])
        self.choice.on_update(page.later(lambda _: self._choose()))
        page.buttons("", {"Delete": self._delete, "Delete all": self._clear})
        self.forms = {kind: self._form(name, [kind], f"Apply {name.lower()}") for kind, name in NAMES.items()}
        self.layout = self._form("Border, start and goal", ["border", "start", "goal"], "Apply field")
        gui.add_html(block(paragraph("Drag to move, with Shift to resize, with Ctrl or ⌘ to turn.", DIM)))
        view.stage.scene.on_click()(page.later(self._click))
        for kind, batch in view.items.items():
            for modifier in GESTURES:
                batch.handle.on_drag("left", modifier=modifier)(page.later(partial(self._drag, kind)))
        self._grab: tuple[Block, float] | None = None
        self._shown: object = None

    @property
    def field(self) -> Map:
        field = map_of(self.session.setup)
        assert field
        return field

    def refresh(self, moment: Moment | None) -> None:
        field, view = self.field, self.view
        if view.selected and view.selected[1] >= len(getattr(field, view.selected[0])):
            view.selected = None
        if self._shown == (field, view.selected):
            return
        self._shown = (field, view.selected)
        self.items = {f"{name} {i + 1}": (k, i) for k, name in NAMES.items() for i in range(len(getattr(field, k)))}
        self.choice.options = (NOTHING, *self.items)
        assign(self.choice, f"{NAMES[view.selected[0]]} {view.selected[1] + 1}" if view.selected else NOTHING)
        for kind, form in self.forms.items():
            form.handle.visible = bool(view.selected and view.selected[0] == kind)
        if view.selected:
            self.forms[view.selected[0]].show(_texts(field, view.selected))
        for kind in ("border", "start", "goal"):
            self.layout.show(_texts(field, (kind, 0)))

    def _form(self, title: str, kinds: list[str], button: str) -> Form:
        fields = [Field(label, label) for kind in kinds for label in LABELS[kind]]
        return Form(self.page, title, fields, partial(self._apply, kinds), button)

    def _apply(self, kinds: list[str], typed: dict[str, str]) -> None:
        changes: dict[str, Any] = {}
        for kind in kinds:
            item = (kind, self.view.selected[1] if self.view.selected else 0)
            values = zip(LABELS[kind], _values(self.field, item))
            changes |= _changes(self.field, item, [_read(k, typed[k]) if k in typed else old for k, old in values])
        self._commit(**changes)

    def _commit(self, **changes: Any) -> None:
        self.edit(self.field.replace(**changes))

    def _choose(self) -> None:
        self.view.selected = self.items.get(self.choice.value)

    def _delete(self) -> None:
        if not self.view.selected:
            raise InputError("no obstacle is selected; click one, or choose it from the list")
        kind, index = self.view.selected
        self._commit(**{kind: [row for i, row in enumerate(getattr(self.field, kind)) if i != index]})
        self.view.selected = None

    def _clear(self) -> None:
        self.session.require_idle()
        question = paragraph(f"The map has {len(self.items)} obstacles.")
        self.page.ask("Delete all?", question, {"Delete them": lambda: self._commit(circles=(), boxes=())})

    def _click(self, event: viser.SceneClickEvent) -> None:
        field, tool, view = self.field, TOOLS.index(self.tool.value), self.view
        heights = np.linspace(view.height, 0, 8)
        points = [view.stage.on_level(event.ray_origin, event.ray_direction, height) for height in heights]
        if not tool:
            found = (field.obstacle_at(*point) for point in points if point is not None)
            view.selected = next(filter(None, found), None)
            return
        if points[-1] is None:
            raise InputError("the click was above the horizon; click on the field")
        (x, y), size = self._rounded(points[-1]), float(f"{min(field.border) / 40:.1g}")
        kind, values = (
            ("circles", (x, y, size)),
            ("boxes", (x, y, 3 * size, 2 * size, 0.0)),
            ("start", (x, y, field.start[2])),
            ("goal", (x, y)),
        )[tool - 1]
        item = (kind, len(getattr(field, kind)))
        self._commit(**_changes(field, item, values))
        view.selected = item if kind in NAMES else view.selected

    def _drag(self, kind: str, event: viser.SceneNodeDragEvent[Any]) -> None:
        view, item = self.view, (kind, event.instance_index or 0)
        if event.phase == "start":
            self._grab = None
            self.session.require_idle()
            grabbed = np.asarray(event.start_position) - view.stage.root.position
            self._grab = (grabbed[:2], float(grabbed[2]))
            view.selected = item if kind in NAMES else view.selected
        if self._grab is None:
            return
        eye = event.client.camera.position
        pointer = view.stage.on_level(eye, np.asarray(event.end_position) - eye, self._grab[1])
        if pointer is not None:
            values = self._dragged(item, GESTURES[event.modifier], self._grab[0], pointer)
            view.preview = self.field.model_copy(update=_changes(self.field, item, values))
        if event.phase == "end":
            preview, view.preview, self._grab = view.preview, None, None
            if preview and preview != self.field:
                self._commit(**dict(preview))

    def _dragged(self, item: Item, gesture: str, grabbed: Block, pointer: Block) -> list[float]:
        values = list(_values(self.field, item))
        before, after = (complex(*(point - values[:2])) for point in (grabbed, pointer))
        if gesture == "move":
            values[:2] = self._rounded(values[:2] + pointer - grabbed)
        elif gesture == "turn" and item[0] in ("boxes", "start") and before:
            values[-1] = math.radians(round(math.degrees(values[-1] + float(np.angle(after / before)))))
        elif gesture == "resize" and item[0] == "circles":
            values[2:] = self._rounded(np.array([values[2] + abs(after) - abs(before)]), is_size=True)
        elif gesture == "resize" and item[0] == "boxes":
            # In the box's own axes, so that pulling along a side stretches that side alone.
            before, after = (point * np.exp(-1j * values[4]) for point in (before, after))
            growth = np.abs([after.real, after.imag]) - np.abs([before.real, before.imag])
            values[2:4] = self._rounded(values[2:4] + 2 * growth, is_size=True)
        return values

    def _rounded(self, lengths: Block, *, is_size: bool = False) -> list[float]:
        """To about a ten-thousandth of the field, which is finer than a pixel and keeps the file readable."""
        digits = 4 - round(math.log10(max(self.field.border)))
        return [max(round(float(x), digits), 10.0**-digits if is_size else -math.inf) for x in lengths]


def _values(field: Map, item: Item) -> tuple[float, ...]:
    values: tuple[float, ...] = getattr(field, item[0])[item[1]] if item[0] in NAMES else getattr(field, item[0])
    return values


def _changes(field: Map, item: Item, values: Any) -> dict[str, Any]:
    kind, index = item
    rows = getattr(field, kind)
    return {kind: (*rows[:index], tuple(values), *rows[index + 1 :]) if kind in NAMES else tuple(values)}


def _texts(field: Map, item: Item) -> dict[str, str]:
    pairs = zip(LABELS[item[0]], _values(field, item))
    return {label: f"{math.degrees(value) if '°' in label else value:.7g}" for label, value in pairs}


def _read(label: str, text: str) -> float:
    value = number(label, text)
    if label in SIZES and value <= 0:
        raise InputError(f"{label} must be above zero, not {value:g}")
    return math.radians(value) if "°" in label else value
