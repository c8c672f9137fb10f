"""Built files, kept by the hash of what went into them."""

import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path

from fmusmith.errors import InputError
from fmusmith.files import cache_folder

KEPT_FOR = 30 * 24 * 3600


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
            if entry.stat().st_mtime < time.time() - KEPT_FOR:
                shutil.rmtree(entry.path, ignore_errors=True)
    os.utime(path.parent)
    return path
