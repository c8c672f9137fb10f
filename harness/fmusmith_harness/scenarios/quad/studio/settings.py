"""The vehicle, its laser and how it starts. A value goes to the parameter that states it, or to every copy."""

import math
from collections.abc import Callable

from fmusmith.support.errors import InputError
from fmusmith_harness.scenarios.quad.studio.roles import Roles, sharing
from fmusmith_harness.studio.page import Field, Form, Page, Panel, number
from fmusmith_harness.studio.session import Moment, Session
from fmusmith_harness.studio.setups import Setup

MOST_BEAMS = 4001
BEAMS = Field("beams", "Beams", "Another number builds the laser and the navigator again, at the next start")
SPACING = Field("spacing", "Spacing [°]", "Between beams; it sets their number")
FORMS = {
    "Vehicle": [
        Field("length", "Length [m]"),
        Field("width", "Width [m]"),
        Field("wheelbase", "Wheelbase [m]"),
        Field("track", "Track [m]"),
        Field("max_steering", "Lock [°]", "The largest steering angle"),
        Field("max_speed", "Top speed [m/s]", "The navigator's"),
    ],
    "Start": [
        Field("initial_speed", "Initial speed [m/s]"),
        Field("initial_steering", "Initial steering [°]", "Positive to the left"),
        Field("steering_lag", "Steering lag [s]", "At zero, the wheels follow the navigator at once"),
    ],
    "Laser": [
        Field("aperture", "Aperture [°]"),
        Field("max_range", "Range [m]"),
        BEAMS,
        SPACING,
        Field("mount_offset", "Mount [m]", "Ahead of the rear axle"),
        Field("detection_distance", "Detection [m]", "The reactive navigator swerves for what is nearer"),
    ],
}


class QuadSettings(Panel):
    def __init__(self, page: Page, session: Session, roles: Roles, edit: Callable[[Setup], None]) -> None:
        self.session, self.roles, self.edit = session, roles, edit
        plan = session.setup.plan
        self.owners = {field.key: sharing(plan, field.key) for fields in FORMS.values() for field in fields}
        # The number of beams is fixed in an FMU that came ready built.
        scanners, models = sharing(plan, "range"), session.setup.scenario.components
        if roles.laser and not any(str(models[member.name].model).lower().endswith(".fmu") for member in scanners):
            self.owners |= {BEAMS.key: scanners, SPACING.key: scanners}
        self.fields = {field.key: field for fields in FORMS.values() for field in fields if self.owners[field.key]}
        self.forms = [
            Form(page, title, present, self._apply, f"Apply {title.lower()}")
            for title, fields in FORMS.items()
            if (present := [field for field in fields if field.key in self.fields])
        ]
        self._shown: Setup | None = None

    @property
    def edited(self) -> set[str]:
        copies = [(member.name, key) for key, members in self.owners.items() for member in members]
        sources = {self.session.setup.parameters.source_of(name, key) for name, key in copies}
        return {f"{name}.{key}" for name, key in copies} | {source for source in sources if source}

    def refresh(self, moment: Moment | None) -> None:
        if self._shown is not (setup := self.session.setup):
            self._shown = setup
            for form in self.forms:
                form.show({key: f"{self._value(setup, key):.7g}" for key in form.inputs})

    def _value(self, setup: Setup, key: str) -> float:
        """In the unit of its label."""
        if key == SPACING.key:
            return self._value(setup, "aperture") / max(self._value(setup, BEAMS.key) - 1, 1)
        if key == BEAMS.key:
            laser = self.owners[key][0]
            component = setup.parameters.filled(laser.name, setup.scenario.components[laser.name])
            return float((component.options | component.parameters).get(key, len(laser.fmu.arrays["range"])))
        names = [member.name for member in self.owners[key]]
        owner = next((name for name in (self.roles.vehicle, self.roles.laser) if name in names), names[0])
        value = float(setup.value(f"{owner}.{key}"))
        return math.degrees(value) if "°" in self.fields[key].label else value

    def _apply(self, typed: dict[str, str]) -> None:
        values = {key: number(self.fields[key].label, text) for key, text in typed.items()}
        beams, spacing = values.pop(BEAMS.key, None), values.pop(SPACING.key, None)
        settings: dict[str, float] = {}
        for key, value in values.items():
            settings |= self._for_all(key, self._checked(key, value))
        setup = self.session.setup.with_values(settings)
        if spacing is not None:
            gaps = self._value(setup, "aperture") / spacing if spacing > 1e-9 else 0.5
            if abs(gaps - round(gaps)) > 1e-6 * gaps or beams not in (None, round(gaps) + 1):
                raise InputError(
                    "the spacing must divide the aperture into one gap fewer than beams; or set only Beams"
                )
            beams = round(gaps) + 1
        if beams is not None:
            if beams % 1 or not 2 <= beams <= MOST_BEAMS:
                raise InputError(f"Beams must be a whole number from 2 to {MOST_BEAMS}, not {beams:g}")
            settings = self._for_all(BEAMS.key, int(beams))
            apart = [member for member in self.owners[BEAMS.key] if f"{member.name}.{BEAMS.key}" in settings]
            setup = setup.with_values({name: value for name, value in settings.items() if name in setup.parameters})
            setup = setup.with_option(apart, BEAMS.key, int(beams))
        self.edit(setup)

    def _for_all(self, key: str, value: float) -> dict[str, float]:
        return self.session.setup.parameters.for_all([member.name for member in self.owners[key]], key, value)

    def _checked(self, key: str, value: float) -> float:
        """The model's bounds, told in the unit that was typed."""
        label, variable = self.fields[key].label, self.owners[key][0].fmu.variables[key]
        scale = math.degrees(1) if "°" in label else 1.0
        for words, bound, sign in (("at least", variable.min, 1), ("at most", variable.max, -1)):
            if bound is not None and sign * (value / scale - bound) < 0:
                raise InputError(f"{label} must be {words} {bound * scale:.4g}, not {value:g}")
        return math.radians(value) if "°" in label else value
