"""Reads other people's zip archives and XML, within stated limits."""

import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from xml.parsers import expat

from fmusmith.support.errors import InputError, suggest

LARGEST_CONTENT = 2 << 30
LARGEST_XML = 128 << 20
MOST_ENTRIES = 100_000


@contextmanager
def opened(path: Path) -> Iterator[zipfile.ZipFile]:
    if not path.is_file():
        nearby = suggest(path.name, (file.name for file in path.parent.glob(f"*{path.suffix}") if file.is_file()))
        raise InputError(f"{path}: there is no such file; {nearby}")
    try:
        with zipfile.ZipFile(path) as archive:
            entries = archive.infolist()
            if len(entries) > MOST_ENTRIES or sum(entry.file_size for entry in entries) > LARGEST_CONTENT:
                limits = f"{LARGEST_CONTENT >> 30} GiB or {MOST_ENTRIES} files"
                raise InputError(f"{path.name}: unpacks to more than {limits}; export it with fewer resources")
            for entry in entries:
                if (inner := PureWindowsPath(entry.filename)).anchor or ".." in inner.parts:
                    raise InputError(
                        f'{path.name}: the entry "{entry.filename}" leaves its folder; do not use this file'
                    )
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError) as error:
        raise InputError(f"{path.name}: damaged, or not a zip archive ({error}); export or copy it again") from None


def extract(path: Path, folder: Path, wanted: Callable[[str], bool] = lambda _: True) -> Path:
    with opened(path) as archive:
        for entry in archive.infolist():
            entry.filename = entry.filename.replace("\\", "/")
            if wanted(entry.filename):
                archive.extract(entry, folder)
    return folder


def read_xml(archive: zipfile.ZipFile, name: str, source: str) -> bytes:
    """Well formed, and without a document type, whose entities could swell or read other files."""
    if name not in archive.namelist():
        raise InputError(f"{source}: there is no {name} in the archive; export it again")
    if archive.getinfo(name).file_size > LARGEST_XML:
        raise InputError(f"{source}: {name} is over {LARGEST_XML >> 20} MiB; export it with fewer variables")

    def refuse(*_: object) -> None:
        raise InputError(f"{source}: {name} declares a document type or XML entities; export it without them")

    content, parser = archive.read(name), expat.ParserCreate()
    parser.StartDoctypeDeclHandler = refuse
    try:
        parser.Parse(content, True)
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise InputError(f"{source}: {name} is not valid XML ({error}); export it again") from None
    return content
