"""The folder of a run or a sweep: one writer at a time, whose files take the place of the earlier ones together.

They are written in a hidden folder. Then the earlier ones move out, the hidden folder is renamed, and the new ones
move in. After a kill at any point, that name says which of the two sets to put back.
"""

import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self

from fmusmith.support.errors import InputError
from fmusmith.support.outputs import check_replaceable, is_among, writing
from fmusmith_harness.results import ownership

LOCK, PARTIAL = ".fmusmith-lock", ".fmusmith-partial"
NEW, EARLIER, COMPLETE = "new", "earlier", "complete"


class ResultFolder:
    """It will get the files `names`, and lose those of `outdated` that are fmusmith's own.

    Entering checks it, and makes nothing. `overwrite` is for a user who has agreed to lose the files `names`.
    """

    def __init__(
        self,
        path: Path,
        names: Collection[str],
        inputs: Collection[Path],
        outdated: Collection[str] = (),
        *,
        overwrite: bool = False,
    ) -> None:
        self.path, self.names, self.inputs, self.outdated, self.overwrite = path, names, inputs, outdated, overwrite
        self._holding = ExitStack()
        self._is_held = False
        self._known: dict[tuple[Path, int, int], bool] = {}

    def __enter__(self) -> Self:
        with ExitStack() as undo:
            undo.push(self)
            if self.path.is_dir():
                self.hold()
            else:
                self.check()
            undo.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._holding.close()

    def hold(self) -> None:
        """Makes it, keeps other writers out from now on, and checks it against the inputs as they are now known."""
        if not self._is_held:
            self._holding.enter_context(locked(self.path))
            self._is_held = True
        self.check()

    def check(self) -> None:
        for path in (self.path / name for name in self.names):
            if path.is_symlink() and not self.overwrite:
                raise InputError(f"{path}: this link would be replaced; move it, or choose another place")
            check_replaceable(path, lambda path: self.overwrite or self._is_own(path), self.inputs)

    @contextmanager
    def publishing(self) -> Iterator[Path]:
        """Yields the folder to write the files in."""
        self.hold()
        partial = self.path / PARTIAL
        with writing(self.path):
            for name in (NEW, EARLIER):
                (partial / name).mkdir(parents=True)
            try:
                yield partial / NEW
                self.check()
                leaving = {file.name for file in (partial / NEW).iterdir()} | set(self.own(self.outdated))
                _move(reversed(_record_last(self.path / name for name in leaving)), partial / EARLIER)
                (partial / NEW).rename(partial / COMPLETE)
            finally:
                _settle(self.path)

    def own(self, names: Iterable[str]) -> list[str]:
        """Those that are there, and may go."""
        paths = (path for name in names if (path := self.path / name).is_file() and not path.is_symlink())
        return [path.name for path in paths if not is_among(path, self.inputs) and self._is_own(path)]

    def _is_own(self, path: Path) -> bool:
        """A large file is not read again while it stays the same."""
        status = path.stat()
        if (key := (path, status.st_size, status.st_ctime_ns + status.st_mtime_ns)) not in self._known:
            self._known[key] = ownership.is_own(path)
        return self._known[key]


@contextmanager
def locked(folder: Path, patience: float = 0.0) -> Iterator[None]:
    """Also tidies up after a writer that was killed."""
    from filelock import FileLock, Timeout

    with ExitStack() as stack:
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(FileLock(folder / LOCK, timeout=patience))
            except Timeout:
                raise InputError(
                    f"{folder}: another run or sweep is writing here; wait for it, or choose another folder"
                ) from None
            stack.callback(_remove_lock, folder)
            _settle(folder)
        yield


def _remove_lock(folder: Path) -> None:
    # Windows keeps a file that is open; there, releasing the lock removes it.
    with suppress(OSError):
        (folder / LOCK).unlink()


def _settle(folder: Path) -> None:
    """Puts the new files in place if they were complete, and else the earlier ones."""
    partial = folder / PARTIAL
    if partial.exists():
        is_complete = (partial / COMPLETE).exists()
        _move(_record_last((partial / (COMPLETE if is_complete else EARLIER)).glob("*")), folder)
        # These go first, since without the folder COMPLETE they would be put back.
        if (partial / EARLIER).exists():
            shutil.rmtree(partial / EARLIER)
        shutil.rmtree(partial)


def _record_last(paths: Iterable[Path]) -> list[Path]:
    """A folder opens only with its record, which is therefore never there without the other files."""
    return sorted(paths, key=lambda path: path.name in (ownership.RECORD, ownership.SWEEP_RECORD))


def _move(paths: Iterable[Path], folder: Path) -> None:
    for path in paths:
        if os.path.lexists(path) and not os.path.lexists(folder / path.name):
            path.rename(folder / path.name)
