"""Opens, saves and exports, and asks before anything is dropped or replaced."""

import itertools
from collections.abc import Callable
from pathlib import Path

import viser

from fmusmith.support.errors import InputError
from fmusmith_harness.results import files
from fmusmith_harness.studio.folder import Folder
from fmusmith_harness.studio.page import DIM, Action, Page, block, paragraph
from fmusmith_harness.studio.session import Session

FORMATS = ("csv", "mat")


class Files:
    def __init__(self, page: Page, folder: Folder, session: Session | None, open_: Callable[[str], None]) -> None:
        self.page, self.folder, self.session = page, folder, session
        self._written: dict[Path, int] = {}
        gui = page.gui
        gui.add_html(block(paragraph(f"In {folder.root}", DIM)))
        self.choice = gui.add_dropdown("Scenario", folder.listing(), hint="Those in this folder, then the bundled ones")
        page.buttons("", {"Open": lambda: self._open(open_), "Refresh the list": self._list})
        if session is None:
            return
        name, source = session.setup.name, session.setup.scenario.folder.resolve()
        place = folder.name_of(source / name) if source.is_relative_to(folder.root) else name
        gui.add_divider()
        ending, *others = session.setup.endings
        hint = f"Saved beside it: {', '.join(f'NAME{other}' for other in others)}" if others else None
        self.name = gui.add_text("File name", place + ending, hint=hint)
        page.button("Save", self.save, icon=viser.Icon.DEVICE_FLOPPY)
        gui.add_divider()
        self.results = gui.add_text("Results folder", f"{place}-results")
        page.button("Export CSV and .mat", self._export, icon=viser.Icon.TABLE_EXPORT)

    def unless_unsaved(self, action: Action) -> None:
        if not (self.session and self.session.is_unsaved):
            action()
            return
        answers: dict[str, Action] = {f"Save as {self.name.value}": lambda: self.save(action), "Discard": action}
        self.page.ask(
            "Unsaved changes", paragraph(f"{self.session.setup.name} has changes that are not saved."), answers
        )

    def save(self, then: Action = lambda: None) -> None:
        def write() -> None:
            self._write(paths)
            self._list()
            self.page.tell("Saved", " and ".join(map(self.folder.name_of, paths)))
            then()

        assert self.session
        paths = self._paths(self.name.value)
        self.session.setup.check_saving(paths)
        self._unless_replacing(paths, write)

    def rescue(self) -> Path | None:
        """For an end at which nobody can be asked. It replaces no file."""
        if not (self.session and self.session.is_unsaved):
            return None
        stem = f"{self.session.setup.name}-unsaved"
        names = itertools.chain([stem], (f"{stem}-{n}" for n in itertools.count(2)))
        paths = next(paths for paths in map(self._paths, names) if not any(path.exists() for path in paths))
        self._write(paths)
        return paths[0]

    def _open(self, open_: Callable[[str], None]) -> None:
        name = self.choice.value
        self.unless_unsaved(lambda: open_(name))

    def _list(self) -> None:
        self.choice.options = self.folder.listing()

    def _paths(self, name: str) -> list[Path]:
        assert self.session
        endings = self.session.setup.endings
        stem = name.strip().removesuffix(endings[0])
        self.folder.path(stem)
        return [self.folder.path(stem + ending) for ending in endings]

    def _write(self, paths: list[Path]) -> None:
        assert self.session
        self.session.setup.save(paths)
        self.session.saved = self.session.setup
        self._written |= {path: path.stat().st_mtime_ns for path in paths}

    def _export(self) -> None:
        def write() -> None:
            self.page.tell("Exporting", "Writing the results and the report…")
            result = player.outcome()
            with files.run_folder(folder, FORMATS, inputs, overwrite=True) as output:
                result.publish(output, FORMATS)
            listed = ", ".join(path.name for path in paths if path.exists())
            self.page.tell("Exported", f"{self.folder.name_of(folder)}: {listed}")

        assert self.session
        if not (self.session.moment and self.session.player):
            raise InputError("there are no results to export; press Start first")
        folder, player = self.folder.path(self.results.value), self.session.player
        paths, inputs = [folder / name for name in files.file_names(FORMATS)], player.inputs
        files.run_folder(folder, FORMATS, inputs, overwrite=True).check()
        player.pause()
        self._unless_replacing(paths, write)

    def _unless_replacing(self, paths: list[Path], write: Action) -> None:
        """Saving again over the studio's own file needs no question, unless something else has changed it."""
        taken = [path for path in paths if path.exists() and path.stat().st_mtime_ns != self._written.get(path)]
        if taken:
            names = ", ".join(map(self.folder.name_of, taken))
            self.page.ask("Replace?", paragraph(f"Already there: {names}"), {"Replace": write})
        else:
            write()
