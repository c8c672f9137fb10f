"""Replaces another library's internals, and says so when a new version has renamed one."""

from types import ModuleType
from typing import Any

from fmusmith.support.errors import FmusmithError


class MissingInternalError(FmusmithError):
    """An installed library lacks something that fmusmith replaces."""


def expect(owner: Any, name: str) -> Any:
    """The attribute of a library's module, class or object."""
    if not hasattr(owner, name):
        kind = owner if isinstance(owner, type) else type(owner)
        path = owner.__name__ if isinstance(owner, ModuleType) else f"{kind.__module__}.{kind.__name__}"
        library = path.partition(".")[0]
        raise MissingInternalError(
            f"the installed {library} has no {path}.{name}; install the version of {library} that fmusmith requires"
        )
    return getattr(owner, name)


def replace(owner: Any, name: str, replacement: Any) -> Any:
    """Gives the original. A plain assignment would succeed after a rename too, and then do nothing."""
    original = expect(owner, name)
    setattr(owner, name, replacement)
    return original
