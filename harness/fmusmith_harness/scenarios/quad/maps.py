"""What a scenario's `map` means for the quad's models."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from fmusmith import InputError
from fmusmith_harness.spec.file_keys import FileKey
from fmusmith_models.quad import Quad
from fmusmith_models.quad.maps import Map, table_named_by
from fmusmith_models.quad.shared import Mapped, Pilot


def map_settings(model: type, path: Path) -> dict[str, Any]:
    """The options and parameter values that the map gives a component of this class."""
    field = Map.load(path)
    settings = field.parameters() if issubclass(model, Mapped) else {}
    if issubclass(model, Quad):
        settings["initial_pose"] = list(field.start)
    if issubclass(model, Pilot):
        settings["goal"] = list(field.goal)
    return settings


def _table_of_map(path: Path) -> list[Path]:
    # Whatever is wrong with the map is explained when it is loaded.
    with suppress(InputError):
        if table := table_named_by(path):
            return [table]
    return []


MAP = FileKey(map_settings, _table_of_map)
