"""Writing among the user's files. Only fmusmith's own unchanged output is replaced, and never an input."""

import hashlib
import os
import re
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from fmusmith.support.errors import InputError
from fmusmith.support.files import atomic

# Whether a file is one that fmusmith wrote for this purpose, with nothing of the user's in it.
IsOwn = Callable[[Path], bool]
LARGEST_SEALED = 256 << 20


@contextmanager
def writing(place: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{place}: cannot be written ({error.strerror or error}); free space or choose another place"
        ) from None


def is_among(path: Path, others: Collection[Path]) -> bool:
    """Whether the path names one of the others, by any spelling and through any link."""
    # Unlike Path's, this test takes any text, such as one too long for a name.
    return path.exists() and any(os.path.exists(other) and path.samefile(other) for other in others)  # noqa: PTH110


def check_replaceable(path: Path, is_own: IsOwn, inputs: Collection[Path] = ()) -> None:
    """Call it before the work that makes the file, so that a refusal costs nothing."""
    with writing(path):
        nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
        if not (path.is_file() if nearest == path else nearest.is_dir()):
            wanted = "plain file" if nearest == path else "folder"
            raise InputError(f"{path}: cannot be written, since {nearest.name} is no {wanted}; choose another place")
        if is_among(path, inputs):
            raise InputError(f"{path}: this is an input, and the output would replace it; choose another place")
        if path.exists() and path.stat().st_size and not is_own(path):
            raise InputError(
                f"{path}: it would be lost, since fmusmith did not write it for this purpose or it has been changed; "
                "move it, or choose another place"
            )


@contextmanager
def replacing(path: Path, is_own: IsOwn, inputs: Collection[Path] = ()) -> Iterator[Path]:
    """Yields a path to write, which then takes the place of `path`, or of the file that it links to."""
    check_replaceable(path, is_own, inputs)
    with writing(path), atomic(target := Path(os.path.realpath(path))) as partial:
        yield partial
        if target.exists():
            shutil.copymode(target, partial)


def write_output(path: Path, text: str, is_own: IsOwn, inputs: Collection[Path] = ()) -> Path:
    with replacing(path, is_own, inputs) as partial:
        partial.write_bytes(text.encode())
    return path


def text_of(path: Path) -> str:
    """To compare with what fmusmith writes. Git or an editor may have changed the line ends, and nothing else."""
    return path.read_text("utf-8-sig", "replace") if path.stat().st_size <= LARGEST_SEALED else ""


@dataclass(frozen=True)
class Seal:
    """A last line, a comment with a hash of the rest, by which an unchanged output is known wherever it is moved."""

    kind: str
    comment: str
    # Matches the whole of such a file from version 0.2, which sealed none.
    unsealed: str = "(?!)"

    def put_on(self, text: str) -> str:
        text = re.sub(r"\r\n?", "\n", text).removesuffix("\n") + "\n"
        digest = hashlib.sha256(text.encode()).hexdigest()[:16]
        return text + self.comment.format(f"fmusmith {self.kind} {digest}") + "\n"

    def take_off(self, text: str) -> str:
        line = re.escape(self.comment).replace(r"\{\}", rf"fmusmith {self.kind} [0-9a-f]{{16}}")
        return re.sub(rf"(?m)^{line}$\n?", "", text)

    def is_on(self, path: Path) -> bool:
        bare = self.take_off(text := text_of(path))
        return bool(re.fullmatch(self.unsealed, text, re.DOTALL)) if bare == text else self.put_on(bare) == text

    def write(self, path: Path, text: str, inputs: Collection[Path] = ()) -> Path:
        return write_output(path, self.put_on(text), self.is_on, inputs)
