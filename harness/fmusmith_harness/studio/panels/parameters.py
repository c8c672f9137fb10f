"""The scenario's parameters, and the parameters, free inputs and start values of each component."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np

from fmusmith.support.errors import InputError
from fmusmith_harness.fmi.description import Scalar
from fmusmith_harness.names import whole_name
from fmusmith_harness.planning.members import Member
from fmusmith_harness.spec.literals import parse_value
from fmusmith_harness.spec.parameters import reference_in
from fmusmith_harness.studio.page import DIM, Field, Form, Page, Panel, block, paragraph, with_unit
from fmusmith_harness.studio.session import Moment, Session
from fmusmith_harness.studio.setups import Setup

MOST_FIELDS, MOST_ELEMENTS = 60, 64
# No component has this name, which starts with no letter.
SHARED = "(shared)"


class Entry(NamedTuple):
    """One line of the form. A parameter of the scenario has no `variable`."""

    field: Field
    size: int
    is_tunable: bool
    variable: Scalar | None = None


class Parameters(Panel):
    """`elsewhere` names those that another panel edits, and `edit` takes the set-up that results."""

    def __init__(
        self, page: Page, session: Session, tab: Any, edit: Callable[[Setup], None], elsewhere: Collection[str] = ()
    ) -> None:
        self.page, self.session, self.tab, self.edit, self.elsewhere = page, session, tab, edit, elsewhere
        choices = list(session.setup.plan.members)
        if self._shared():
            choices.insert(0, SHARED)
        with tab:
            self.component = page.gui.add_dropdown("Component", choices)
            self.filter = page.gui.add_text("Find", "", hint="Part of a parameter's name")
            self.note = page.gui.add_html("", order=1e9)
        for control in (self.component, self.filter):
            control.on_update(page.later(lambda _: self._list()))
        self.form: Form | None = None
        self._list()

    def _shared(self) -> dict[str, Entry]:
        """Those of the scenario's parameters that are numbers."""
        parameters, entries = self.session.setup.parameters, {}
        for name, definition in parameters.values.definitions.items():
            value = parameters.values.evaluate(name)
            if name in self.elsewhere or np.asarray(value.content).dtype.kind not in "biuf":
                continue
            followers = [
                (owner, key) for owner, key, r in parameters.references() if parameters.follows(r.formula, {name})
            ]
            is_fixed = name in parameters.built_in or parameters.checks_following({name: value.content})
            is_tunable = not is_fixed and all(_is_tunable(v) for f in followers for v in parameters.variables(*f))
            hint = "Goes to " + ", ".join([f"{owner}.{key}" for owner, key in followers] or ["the checks"])
            if reference := reference_in(definition):
                hint += f". A value replaces its formula, {reference.formula}"
            label = with_unit(name, value.unit) + (" ↻" if is_tunable else "")
            entries[name] = Entry(Field(name, label, hint), np.size(value.content), is_tunable)
        return entries

    def _own(self, member: Member) -> dict[str, Entry]:
        found: dict[str, list[Scalar]] = {}
        for variable in sorted(member.fmu.variables.values(), key=lambda variable: variable.causality != "parameter"):
            if variable.causality == "input" or (variable.initial != "calculated" and variable.start is not None):
                found.setdefault(f"{member.name}.{whole_name(variable.name)}", []).append(variable)
        driven = self.session.setup.plan.tables.inputs
        return {
            name: Entry(
                Field(name, _label(variables), first.description or None), len(variables), _is_tunable(first), first
            )
            for name, variables in found.items()
            if name not in self.elsewhere
            and (first := variables[0]).variability != "constant"
            and not any(f"{member.name}.{variable.name}" in driven for variable in variables)
        }

    def _list(self) -> None:
        member, wanted = self.session.setup.plan.members.get(self.component.value), self.filter.value.strip().casefold()
        prefix = f"{member.name}." if member else ""
        found = self._own(member) if member else self._shared()
        listed = {name: entry for name, entry in found.items() if wanted in name.removeprefix(prefix).casefold()}
        short = [(name, entry) for name, entry in listed.items() if entry.size <= MOST_ELEMENTS]
        self.entries = dict(short[:MOST_FIELDS])
        notes = ["Those marked ↻ can change during a run."]
        if len(short) > MOST_FIELDS:
            notes.append(f"{len(short) - MOST_FIELDS} more are not shown; use Find.")
        notes += [f"{name} is too long to edit here." for name in listed if listed[name].size > MOST_ELEMENTS][:9]
        if member and member.name in self.session.setup.parameters.components:
            notes.append(f"A value here is for this component alone; {SHARED} changes every copy.")
        self.note.content = block(paragraph(" ".join(notes), DIM))
        if self.form:
            self.form.handle.remove()
        with self.tab:
            title = member.model.rpartition(":")[2] if member else "Scenario"
            fields = [entry.field for entry in self.entries.values()]
            self.form = Form(self.page, title, fields, self._apply, "Apply parameters")
        self._shown: tuple[Setup, bool] | None = None

    def refresh(self, moment: Moment | None) -> None:
        setup, is_active = state = self.session.setup, self.session.is_active
        if self.form and state != self._shown:
            self._shown = state
            # A parameter is gone once the last formula that used it is replaced.
            present = {
                name: entry for name, entry in self.entries.items() if entry.variable or name in setup.parameters
            }
            self.form.show({name: _text(entry.variable, setup.value(name)) for name, entry in present.items()})
            for name, entry in self.entries.items():
                self.form.inputs[name].disabled = name not in present or (is_active and not entry.is_tunable)

    def _apply(self, typed: dict[str, str]) -> None:
        before, player = self.session.setup, self.session.player
        settings = {name: _parsed(name, self.entries[name].variable, text) for name, text in typed.items()}
        for name in settings.keys() & before.scenario.parameters.keys():
            # A matrix is typed in one line.
            if np.size(settings[name]) == self.entries[name].size:
                settings[name] = np.reshape(settings[name], np.shape(before.value(name))).tolist()
        setup = before.with_values(settings)
        if not (player and player.is_active and all(self.entries[name].is_tunable for name in settings)):
            self.edit(setup)
            return
        for name, value in before.parameters.varied_in_run(settings)[1].items():
            player.steer(name, value)
        self.session.retune(setup)


def _is_tunable(variable: Scalar) -> bool:
    return variable.causality == "input" or (variable.causality, variable.variability) == ("parameter", "tunable")


def _label(elements: list[Scalar]) -> str:
    variable, units = elements[0], ", ".join(dict.fromkeys(element.unit or "-" for element in elements))
    limits = [] if variable.items else [("≥", variable.min), ("≤", variable.max)]
    bounds = [f"{sign}\u00a0{bound:g}" for sign, bound in limits if bound is not None]
    label = " ".join([with_unit(whole_name(variable.name), units if variable.unit else ""), *bounds])
    return f"{label} ↻" if _is_tunable(variable) else label


def _text(variable: Scalar | None, value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(_text(variable, element) for element in value)
    if variable and variable.items:
        return next((name for name, item in variable.items.items() if item == value), str(value))
    return (
        f"{value:.15g}" if isinstance(value, float) else str(value).lower() if isinstance(value, bool) else str(value)
    )


def _parsed(name: str, variable: Scalar | None, text: str) -> Any:
    kind, items = (variable.kind, variable.items) if variable else ("Real", {})
    if kind == "String":
        return text
    value = parse_value(text.strip())
    # Text in place of numbers would be read as the name of a file, which may be anywhere.
    is_numeric = all(isinstance(element, int | float) for element in (value if isinstance(value, list) else [value]))
    if is_numeric or (isinstance(value, str) and value in items):
        return value
    forms = {"Boolean": "true or false", "Enumeration": f"one of {', '.join(items)}"}
    form = forms.get(kind, "a number such as 1.5 or 2e-3, or several with commas for an array")
    raise InputError(f'{name} cannot be "{text}"; write {form}')
