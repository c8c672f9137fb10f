"""Saves scenarios and maps: TOML files that users edit too."""

import operator
import tomllib
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fmusmith.support.errors import InputError
from fmusmith.support.outputs import Seal, is_among, text_of, write_output, writing

Values = dict[str, Any]


@dataclass(frozen=True)
class Format:
    """`meaning` gives the values of a file in a folder, in the one spelling that fmusmith would write them in."""

    name: str
    meaning: Callable[[Values, Path], Values] = lambda values, _: values
    agree: Callable[[Values, Values], bool] = operator.eq

    @property
    def seal(self) -> Seal:
        return Seal(self.name, "# {}")

    def read(self, text: str, path: Path) -> Values | None:
        """None if it is no file of this format."""
        with suppress(ValueError, RecursionError, InputError):
            return self.meaning(tomllib.loads(text), path.absolute().parent)
        return None

    def says(self, text: str, path: Path, values: Values) -> bool:
        return (found := self.read(text, path)) is not None and self.agree(found, values)


@dataclass
class Original:
    """The file that something was loaded from, if any. It has no bearing on whether two such things are equal."""

    path: Path | None = field(default=None, compare=False)
    # As it was loaded, and as it was last saved.
    text: str = field(default="", compare=False)

    def save(
        self, path: Path, text: str, form: Format, *, inputs: Collection[Path] = (), overwrite: bool = False
    ) -> Path:
        """Writes what `text` says, in the words of the original. It may take the place of that, unless that changed."""
        values, seal = tomllib.loads(text), form.seal
        with writing(path):
            is_in_place = self.path is not None and is_among(path, [self.path])
            present = text_of(path) if path.is_file() else ""
            is_sealed = bool(present) and seal.is_on(path)
        may_replace = overwrite or is_sealed or (is_in_place and present == self.text)
        if not may_replace and form.says(present, path, values):
            return path
        if self.path:
            # Comments may have been added since it was loaded.
            wording = present if is_in_place and form.read(present, path) else self.text
            text = _reworded(text, values, path, seal.take_off(wording), self.path, form)
        # A file of the user's stays theirs, and so does one that they chose to replace.
        if not overwrite and (is_sealed or not is_in_place):
            text = seal.put_on(text)
        with writing(path):
            has_windows_lines = is_in_place and b"\r\n" in path.read_bytes()
        write_output(path, text.replace("\n", "\r\n") if has_windows_lines else text, lambda _: may_replace, inputs)
        if is_in_place:
            self.text = text
        return path


def _reworded(text: str, values: Values, path: Path, wording: str, source: Path, form: Format) -> str:
    from tomlkit.exceptions import TOMLKitError

    from fmusmith.support.revising import revised, with_comments_of

    # Not every change can be made in place, such as another order. The comments are kept then too.
    with suppress(TOMLKitError):
        if form.says(edited := revised(wording, form.read(wording, source) or {}, values), path, values):
            text = edited
    return with_comments_of(wording, text)
