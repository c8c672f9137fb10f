"""The bundled scenarios, and what the harness needs to know about their robots."""

import importlib
import pkgutil
from pathlib import Path
from typing import Any


def bundled() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(__file__).parent.glob("*/*.toml"))}


def bundled_models() -> dict[str, Any]:
    """Each model class that a subpackage of fmusmith_models exports, by its name for `fmusmith build`."""
    import fmusmith_models
    from fmusmith import Model

    models = {}
    for package in pkgutil.iter_modules(fmusmith_models.__path__, "fmusmith_models."):
        module = importlib.import_module(package.name)
        for name in getattr(module, "__all__", ()):
            if isinstance(member := getattr(module, name), type) and issubclass(member, Model):
                models[f"{package.name}:{name}"] = member
    return models


def copy_bundled(name: str, folder: Path) -> list[Path]:
    """With the data files that it names, and that they name. Nothing of the user's is overwritten."""
    from fmusmith.support.errors import InputError, suggest
    from fmusmith.support.outputs import check_replaceable, text_of, write_output

    if name not in bundled():
        raise InputError(f'there is no bundled scenario "{name}"; {suggest(name, bundled())}')
    home = bundled()[name].parent
    texts = {}
    for source in (sources := [bundled()[name]]):
        text = texts[folder / source.relative_to(home)] = source.read_text(encoding="utf-8")
        sources += [path for path in home.glob("data/*") if f'{path.name}"' in text and path not in sources]

    def is_same(path: Path) -> bool:
        return text_of(path) == texts[path]

    for path in texts:
        check_replaceable(path, is_same)
    return [write_output(path, text, is_same) for path, text in texts.items()]
