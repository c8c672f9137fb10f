"""The scenarios that installed packages bring, and the models that come with fmusmith."""

import importlib
import pkgutil
from collections import Counter
from pathlib import Path
from typing import Any

from fmusmith import Model
from fmusmith.support.errors import InputError, suggest
from fmusmith.support.outputs import check_replaceable, text_of, write_output
from fmusmith_harness import plugins


def bundled() -> dict[str, Path]:
    """By the names of their files. A name that two plug-ins use becomes "plug-in:name" for both."""
    found = [
        (plugin, path)
        for plugin in plugins.names(plugins.SCENARIOS)
        for folder in plugins.load(plugins.SCENARIOS, plugin).__path__
        for path in sorted(Path(folder).glob("*.toml"))
    ]
    uses = Counter(path.stem for _, path in found)
    return {path.stem if uses[path.stem] == 1 else f"{plugin}:{path.stem}": path for plugin, path in found}


def bundled_models() -> dict[str, Any]:
    """Each model class that a subpackage of fmusmith_models exports, by its name for `fmusmith build`."""
    import fmusmith_models

    models = {}
    for package in pkgutil.iter_modules(fmusmith_models.__path__, "fmusmith_models."):
        module = importlib.import_module(package.name)
        for name in getattr(module, "__all__", ()):
            if isinstance(member := getattr(module, name), type) and issubclass(member, Model):
                models[f"{package.name}:{name}"] = member
    return models


def copy_bundled(name: str, folder: Path) -> list[Path]:
    """With the data files that it names, and that they name. Nothing of the user's is overwritten."""
    known = bundled()
    if name not in known:
        raise InputError(f'there is no bundled scenario "{name}"; {suggest(name, known)}')
    home = known[name].parent
    texts = {}
    for source in (sources := [known[name]]):
        text = texts[folder / source.relative_to(home)] = source.read_text(encoding="utf-8")
        sources += [path for path in home.glob("data/*") if f'{path.name}"' in text and path not in sources]

    def is_same(path: Path) -> bool:
        return text_of(path) == texts[path]

    for path in texts:
        check_replaceable(path, is_same)
    return [write_output(path, text, is_same) for path, text in texts.items()]
