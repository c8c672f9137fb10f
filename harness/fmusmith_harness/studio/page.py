"""viser's controls, as the studio uses them. Every callback runs in the studio's one thread, in order."""

import queue
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from html import escape
from typing import Any, NamedTuple

import viser

from fmusmith.support.errors import InputError
from fmusmith_harness.studio.session import Moment

Action = Callable[[], object]
GOOD, BAD, DIM = "#1c7a45", "#c8323c", "#667085"
STYLE = """<style>
.studio { padding: 0 0.65em 0.6em; font-size: 0.82em; line-height: 1.4; overflow-wrap: anywhere; overflow-x: auto }
.studio table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums }
.studio th, .studio td { padding: 0.15em 0.35em; text-align: left; vertical-align: top }
.studio td { border-top: 1px solid #e7eaf0 }
.studio .numbers th, .studio .numbers td { text-align: right }
.studio th { overflow-wrap: normal; font-size: 0.9em }
.studio .numbers td, .studio td + td { white-space: nowrap }
.studio h4, .studio p { margin: 0.5em 0 0.2em }
.studio svg { font-size: 12px }
.uplot .u-legend { font-size: 0.72em }
</style>"""


class Panel:
    """A part of the page. The studio calls `refresh` after each action, and every `period` seconds of a run."""

    period = 0.25

    def refresh(self, moment: Moment | None) -> None:
        raise NotImplementedError


class Page:
    def __init__(self, server: viser.ViserServer) -> None:
        self.server, self.gui = server, server.gui
        self.actions: queue.SimpleQueue[Action] = queue.SimpleQueue()
        self._notices: list[viser.NotificationHandle] = []

    def later(self, action: Callable[[Any], object]) -> Any:
        """A callback for viser. It ignores what the studio itself assigns to a control."""

        async def callback(event: Any) -> None:
            if getattr(event, "client", True) is not None:
                self.actions.put(partial(action, event))

        return callback

    def button(self, label: str, action: Action, **looks: Any) -> viser.GuiButtonHandle:
        button = self.gui.add_button(label, **looks)
        button.on_click(self.later(lambda _: action()))
        return button

    def buttons(self, label: str, actions: Mapping[str, Action]) -> None:
        group = self.gui.add_button_group(label, list(actions))

        @group.on_click
        async def _(_: Any) -> None:
            self.actions.put(actions[group.value])

    def tell(self, title: str, text: str, *, is_refusal: bool = False) -> None:
        self.clear_notices()
        self._notices = [
            client.add_notification(
                title, text, color="red" if is_refusal else "green", auto_close_seconds=20 if is_refusal else 5
            )
            for client in self.server.get_clients().values()
        ]

    def clear_notices(self) -> None:
        while self._notices:
            self._notices.pop().remove()

    def ask(self, title: str, html: str, answers: Mapping[str, Action], last: str = "Cancel") -> None:
        """The last answer only closes the question."""

        def answered(action: Action) -> None:
            if is_open:
                is_open.clear()
                modal.close()
                action()

        is_open = [True]
        with self.gui.add_modal(title) as modal:
            self.gui.add_html(block(html))
            for label, action in answers.items():
                self.button(label, partial(answered, action))
            self.button(last, partial(answered, lambda: None), color="gray")


class Field(NamedTuple):
    key: str
    label: str
    hint: str | None = None


class Form:
    """Lines of text that take effect together, on Enter or on the button. `apply` gets those that were changed."""

    def __init__(
        self, page: Page, title: str, fields: Iterable[Field], apply: Callable[[dict[str, str]], object], button: str
    ) -> None:
        self._apply, self._shown = apply, dict[str, str]()
        self.handle = page.gui.add_form(title)
        with self.handle:
            self.inputs = {field.key: page.gui.add_text(field.label, "", hint=field.hint) for field in fields}
            page.button(button, self._submit)
        self.handle.on_submit(page.later(lambda _: self._submit()))

    def show(self, texts: Mapping[str, str]) -> None:
        """What is being typed stays, unless the value behind it has changed."""
        for key, text in texts.items():
            if self._shown.get(key) != text:
                self._shown[key] = text
                assign(self.inputs[key], text)

    def _submit(self) -> None:
        typed = {key: field.value for key, field in self.inputs.items() if field.value != self._shown.get(key, "")}
        try:
            if typed:
                self._apply(typed)
        finally:
            for key in typed:
                assign(self.inputs[key], self._shown.get(key, ""))


def assign(control: Any, value: object) -> None:
    """mypy takes the `value` of viser's controls for read-only."""
    control.value = value


def number(label: str, text: str) -> float:
    try:
        if abs(value := float(text)) < float("inf"):
            return value
    except ValueError:
        pass
    raise InputError(f'{label} takes one number, not "{text}"; write it with a decimal point, as in 1.5')


def with_unit(name: str, unit: str) -> str:
    return f"{name} [{unit}]" if unit else name


def block(html: str, name: str = "") -> str:
    return f'<div class="studio" data-part="{name}">{html}</div>'


def paragraph(text: str, color: str = "inherit") -> str:
    return f'<p style="color: {color}">{escape(text)}</p>' if text else ""


def table(headings: Sequence[str], rows: Iterable[Iterable[str]], kind: str = "") -> str:
    head = "".join(f"<th>{escape(heading)}</th>" for heading in headings)
    body = "".join(f"<tr>{''.join(f'<td>{escape(cell)}</td>' for cell in row)}</tr>" for row in rows)
    return f'<table class="{kind}"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>'
