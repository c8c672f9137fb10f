"""Files that appear whole or not at all, and the cache folder."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fmusmith.support.errors import InputError
from fmusmith.support.scratch import Scratch


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields a path to write; it replaces `path` only when the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with Scratch(path.parent) as folder:
        yield (partial := folder / f"partial{path.suffix}")
        partial.replace(path)


def write_text(path: Path, text: str) -> Path:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="\n")
    return path


def copy_file(source: Path, path: Path) -> None:
    with atomic(path) as partial:
        shutil.copyfile(source, partial)


def cache_folder() -> Path:
    import platformdirs

    folder = Path(os.environ.get("FMUSMITH_CACHE") or platformdirs.user_cache_path("fmusmith")).absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"{folder}: no cache can be made here ({error.strerror}); set FMUSMITH_CACHE to another"
        ) from None
    return folder
