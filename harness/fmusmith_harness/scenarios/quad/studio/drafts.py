"""The map while the studio edits it."""

from contextlib import suppress
from typing import cast

from fmusmith.support.errors import InputError
from fmusmith_harness.scenarios.quad.maps import map_settings
from fmusmith_harness.scenarios.quad.studio.roles import Roles
from fmusmith_harness.studio.setups import Setup, class_of, model_of
from fmusmith_models.quad.maps import Map

KEY = "map"
# The parameters that the studio can keep equal to the map by itself, and the map's names for them.
FIELD_OF = {"initial_pose": "start", "goal": "goal"}


def map_of(setup: Setup) -> Map | None:
    return cast(Map | None, setup.drafts.get(KEY))


class MapDraft:
    def __init__(self, roles: Roles) -> None:
        self.roles = roles
        # The parameters of components that take nothing from a map file, such as the goal of a navigator in a .fmu.
        self._set_directly: dict[str, str] = {}

    def begin(self, setup: Setup) -> Setup:
        """Parameters may stand over the map's values. They move into it, unless no one map can say what they do."""
        if not (path := setup.scenario.plugin_files.get(KEY)):
            return setup
        mapped, from_file = self.roles.mapped(setup.plan), set[str]()
        for name in {setting.rpartition(".")[0] for setting in mapped}:
            with model_of(setup.scenario, name) as model:
                if model is not None:
                    from_file |= {f"{name}.{key}" for key in map_settings(class_of(model), path)}
        others = {name: name.rpartition(".")[2] for name in mapped - from_file}
        if set(others.values()) <= FIELD_OF.keys() and self.roles.agrees(setup.plan):
            with suppress(InputError):
                field = Map.load(path).replace(**self.roles.field(setup.plan))
                self._set_directly = {name: FIELD_OF[parameter] for name, parameter in others.items()}
                return setup.without(from_file).with_draft(KEY, field)
        return setup

    def changed(self, setup: Setup, field: Map) -> Setup:
        settings = {name: list(getattr(field, part)) for name, part in self._set_directly.items()}
        return (setup.with_values(settings) if settings else setup).with_draft(KEY, field)
