"""Built files, kept by the hash of what went into them."""

import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from fmusmith.support.errors import InputError
from fmusmith.support.files import cache_folder

# The start of a key that will never be asked for again.
SINGLE_USE = "once-"
DAY = 24 * 3600
KEPT_FOR = 30 * DAY


def cached(key: str, name: str, make: Callable[[Path], object]) -> Path:
    """`make(path)` must write the file atomically. It runs only if no process has made the file yet."""
    builds = cache_folder() / "builds"
    path = builds / key / name
    if not path.exists():
        from filelock import FileLock

        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            os.utime(path.parent)
            with FileLock(path.parent / "lock"):
                if not path.exists():
                    make(path)
        except OSError as error:
            where = error.filename or builds
            raise InputError(f"{where}: {error.strerror} while building; free space, or set FMUSMITH_CACHE") from None
        for entry in os.scandir(builds):
            # A build of single use stays only for the run that asked for it.
            oldest = time.time() - (DAY if entry.name.startswith(SINGLE_USE) else KEPT_FOR)
            with suppress(FileNotFoundError):  # Another process was quicker.
                if entry.stat().st_mtime < oldest:
                    shutil.rmtree(entry.path, ignore_errors=True)
    os.utime(path.parent)
    return path
