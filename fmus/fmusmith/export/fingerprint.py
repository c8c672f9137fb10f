"""A hash of everything that goes into a build.

It is taken from the objects that the model's code produced, not from its files, so a helper, a global or a data file
that changes the model always changes the hash.
"""

import sys
import uuid
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from fmusmith.export.contents import Contents, Depth, is_importable, package_sources
from fmusmith.language.model import Model
from fmusmith.support.cache import SINGLE_USE
from fmusmith.support.errors import PACKAGE
from fmusmith.support.tables.stated import is_stated

TOOLS = ("casadi", "cloudpickle", "fmpy", "llvmlite", "numba", "numpy", "pint", "pythonfmu", "scipy", "ziglang")


@cache
def own_files() -> dict[str, bytes]:
    """The exporter's files, by their path from the folder that holds the package."""
    paths = sorted(path for suffix in ("py", "c", "html") for path in PACKAGE.rglob(f"*.{suffix}"))
    return {f"fmusmith/{path.relative_to(PACKAGE).as_posix()}": path.read_bytes() for path in paths}


@cache
def toolchain() -> str:
    return fingerprint(own_files(), [version(name) for name in TOOLS], sys.version_info[:2])


def fingerprint(*values: Any, depth: Depth = "interpreted") -> str:
    """If anything among the values cannot be hashed by its contents, the answer is one that never comes again."""
    return key_of(Contents(values, depth))


def key_of(contents: Contents) -> str:
    return contents.digest if contents.is_whole else SINGLE_USE + uuid.uuid4().hex


def extended(key: str, *values: Any) -> str:
    """The key of one more thing, which stays of single use if `key` is."""
    return key if key.startswith(SINGLE_USE) else fingerprint(key, *values)


def source_fingerprint(model: Model) -> str | None:
    """A hash that spares the trace, for a class whose package says that its models follow from its source alone."""
    cls = type(model)
    package = cls.__module__.partition(".")[0]
    if not (is_importable(cls) and getattr(sys.modules.get(package), "FOLLOWS_FROM_SOURCE", False)):
        return None
    if not _is_numeric(list(model._settings.values())):
        return None
    # The class as it is in this process counts too: it may have been changed, or be older than its file.
    contents = Contents((toolchain(), package_sources(package), _data_stamps(package), cls, model._settings))
    return contents.digest if contents.is_whole else None


def _data_stamps(package: str) -> list[tuple[str, int, int]]:
    """The package's other files may be large, so their sizes and times stand for them."""
    paths = [path for folder in getattr(sys.modules[package], "__path__", ()) for path in Path(folder).rglob("*")]
    data = sorted(path for path in paths if path.suffix not in (".py", ".pyc") and path.is_file())
    return [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in data]


def _is_numeric(value: Any) -> bool:
    """Text could name a file, and a function could read one."""
    if is_stated(value):
        return False
    if isinstance(value, list | tuple):
        return all(map(_is_numeric, value))
    return isinstance(value, int | float) or (isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf")
