"""Temporary folders that do not pile up: what a killed process leaves, the next one removes."""

import shutil
import tempfile
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

PREFIX, LOCK = "fmusmith-scratch-", ".lock"
# A folder with nothing in it may be so new that its maker has not locked it yet.
YOUNG_SECONDS = 10


class Scratch:
    """A folder in `parent`, or in the system's, which is locked for as long as its process needs it."""

    def __init__(self, parent: Path | None = None) -> None:
        from filelock import FileLock

        remove_abandoned(parent or Path(tempfile.gettempdir()))
        # Among the user's files, it is hidden.
        self.path = Path(tempfile.mkdtemp(prefix=f".{PREFIX}" if parent else PREFIX, dir=parent))
        lock = FileLock(self.path / LOCK, thread_local=False)
        self.remove: Callable[[], object] = weakref.finalize(self, _remove, self.path, lock.release)
        lock.acquire()

    def __enter__(self) -> Path:
        return self.path

    def __exit__(self, *_: object) -> None:
        self.remove()


def _remove(folder: Path, unlock: Callable[[], None]) -> None:
    unlock()
    shutil.rmtree(folder, ignore_errors=True)


def remove_abandoned(parent: Path) -> None:
    from filelock import FileLock

    for folder in (*parent.glob(f"{PREFIX}*"), *parent.glob(f".{PREFIX}*")):
        # It is in use, or another user's, or gone by now.
        with suppress(OSError):
            is_filled = any(entry.name != LOCK for entry in folder.iterdir())
            if not folder.is_symlink() and (is_filled or time.time() > folder.stat().st_mtime + YOUNG_SECONDS):
                lock = FileLock(folder / LOCK, timeout=0)
                lock.acquire()
                _remove(folder, lock.release)
