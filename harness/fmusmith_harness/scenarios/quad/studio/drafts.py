"""The map while the studio edits it."""

from contextlib import suppress
from typing import cast

from fmusmith.support.errors import InputError, MisuseError
from fmusmith_harness.names import whole_name
from fmusmith_harness.scenarios.quad.maps import map_settings, map_values
from fmusmith_harness.scenarios.quad.studio.roles import Roles
from fmusmith_harness.studio.setups import Setup, class_of, model_of
from fmusmith_models.quad.maps import Map

KEY = "map"


def map_of(setup: Setup) -> Map | None:
    return cast(Map | None, setup.drafts.get(KEY))


def with_map_draft(setup: Setup, roles: Roles) -> Setup:
    """Parameters may stand over the map's values. They move into it, unless no one map can say what they do."""
    if not (path := setup.scenario.plugin_files.get(KEY)):
        return setup
    mapped, from_file = roles.mapped(setup.plan), set[str]()
    for name in {setting.rpartition(".")[0] for setting in mapped}:
        with model_of(setup.scenario, name) as model:
            settings = {} if model is None else map_settings(class_of(model), path)
        with suppress(MisuseError):
            settings |= map_values(setup.plan.members[name].fmu, path, settings)
        from_file |= {f"{name}.{whole_name(key)}" for key in settings}
    if mapped <= from_file and roles.agrees(setup.plan):
        with suppress(InputError):
            return setup.without(from_file).with_draft(KEY, Map.load(path).replace(**roles.field(setup.plan)))
    return setup
