"""The parameters, free inputs and start values of each component."""

from collections.abc import Callable, Collection
from typing import Any

from fmusmith.support.errors import InputError
from fmusmith_harness.fmi.description import Scalar
from fmusmith_harness.names import whole_name
from fmusmith_harness.spec.literals import parse_value
from fmusmith_harness.studio.page import DIM, Field, Form, Page, Panel, block, paragraph, with_unit
from fmusmith_harness.studio.session import Moment, Session
from fmusmith_harness.studio.setups import Setup

MOST_FIELDS, MOST_ELEMENTS = 60, 64


class Parameters(Panel):
    """`elsewhere` names those that another panel edits, and `edit` takes the set-up that results."""

    def __init__(
        self, page: Page, session: Session, tab: Any, edit: Callable[[Setup], None], elsewhere: Collection[str] = ()
    ) -> None:
        self.page, self.session, self.tab, self.edit, self.elsewhere = page, session, tab, edit, elsewhere
        with tab:
            self.component = page.gui.add_dropdown("Component", list(session.setup.plan.members))
            self.filter = page.gui.add_text("Find", "", hint="Part of a parameter's name")
            self.note = page.gui.add_html("", order=1e9)
        for control in (self.component, self.filter):
            control.on_update(page.later(lambda _: self._list()))
        self.form: Form | None = None
        self._list()

    def _list(self) -> None:
        plan = self.session.setup.plan
        member, wanted = plan.members[self.component.value], self.filter.value.strip().casefold()
        found: dict[str, list[Scalar]] = {}
        for variable in sorted(member.fmu.variables.values(), key=lambda variable: variable.causality != "parameter"):
            if variable.causality == "input" or (variable.initial != "calculated" and variable.start is not None):
                found.setdefault(f"{member.name}.{whole_name(variable.name)}", []).append(variable)
        listed = {
            name: variables
            for name, variables in found.items()
            if name not in self.elsewhere
            and wanted in whole_name(variables[0].name).casefold()
            and variables[0].variability != "constant"
            and not any(f"{member.name}.{variable.name}" in plan.tables.inputs for variable in variables)
        }
        short = [(name, variables[0]) for name, variables in listed.items() if len(variables) <= MOST_ELEMENTS]
        self.variables = dict(short[:MOST_FIELDS])
        notes = ["Those marked ↻ can change during a run."]
        notes += [f"{len(short) - MOST_FIELDS} more are not shown; use Find."] * (len(short) > MOST_FIELDS)
        notes += [f"{name} is too long to edit here." for name in listed if len(listed[name]) > MOST_ELEMENTS][:9]
        self.note.content = block(paragraph(" ".join(notes), DIM))
        if self.form:
            self.form.handle.remove()
        with self.tab:
            fields = [Field(name, _label(listed[name]), v.description or None) for name, v in self.variables.items()]
            self.form = Form(self.page, member.model.rpartition(":")[2], fields, self._apply, "Apply parameters")
        self._shown: tuple[Setup, bool] | None = None

    def refresh(self, moment: Moment | None) -> None:
        setup, is_active = state = self.session.setup, self.session.is_active
        if self.form and state != self._shown:
            self._shown = state
            self.form.show({name: _text(variable, setup.value(name)) for name, variable in self.variables.items()})
            for name, variable in self.variables.items():
                self.form.inputs[name].disabled = is_active and not _is_tunable(variable)

    def _apply(self, typed: dict[str, str]) -> None:
        settings = {name: _parsed(name, self.variables[name], text) for name, text in typed.items()}
        setup, player = self.session.setup.with_values(settings), self.session.player
        if not (player and player.is_active and all(_is_tunable(self.variables[name]) for name in settings)):
            self.edit(setup)
            return
        for name, value in settings.items():
            player.steer(name, value)
        self.session.retune(setup)


def _is_tunable(variable: Scalar) -> bool:
    return variable.causality == "input" or (variable.causality, variable.variability) == ("parameter", "tunable")


def _label(elements: list[Scalar]) -> str:
    variable, units = elements[0], ", ".join(dict.fromkeys(element.unit or "-" for element in elements))
    limits = [] if variable.items else [("≥", variable.min), ("≤", variable.max)]
    bounds = [f"{sign}\u00a0{bound:g}" for sign, bound in limits if bound is not None]
    return " ".join(
        [with_unit(whole_name(variable.name), units if variable.unit else ""), *bounds, *"↻" * _is_tunable(variable)]
    )


def _text(variable: Scalar, value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(_text(variable, element) for element in value)
    if variable.items:
        return next((name for name, item in variable.items.items() if item == value), str(value))
    return (
        f"{value:.15g}" if isinstance(value, float) else str(value).lower() if isinstance(value, bool) else str(value)
    )


def _parsed(name: str, variable: Scalar, text: str) -> Any:
    if variable.kind == "String":
        return text
    value = parse_value(text.strip())
    # Text in place of numbers would be read as the name of a file, which may be anywhere.
    is_numeric = all(isinstance(element, int | float) for element in (value if isinstance(value, list) else [value]))
    if is_numeric or (isinstance(value, str) and value in variable.items):
        return value
    forms = {"Boolean": "true or false", "Enumeration": f"one of {', '.join(variable.items)}"}
    form = forms.get(variable.kind, "a number such as 1.5 or 2e-3, or several with commas for an array")
    raise InputError(f'{name} cannot be "{text}"; write {form}')
