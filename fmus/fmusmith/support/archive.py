"""Zip files whose bytes depend on their contents alone."""

import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from fmusmith.support.files import atomic

EPOCH = (1980, 1, 1, 0, 0, 0)
PACKING_LIST = "documentation/packed.txt"
LARGEST_ENTRY = 128 << 20


def write_archive(path: Path, files: Mapping[str, bytes]) -> Path:
    # Some importers extract nothing into a folder that has no entry of its own.
    folders = {f"{parent}/" for name in files for parent in PurePosixPath(name).parents[:-1]}
    with atomic(path) as partial, zipfile.ZipFile(partial, "w", allowZip64=False) as archive:
        for name in sorted(folders | files.keys()):
            entry = zipfile.ZipInfo(name, EPOCH)
            entry.create_system = 3
            entry.external_attr = 0o40755 << 16 | 0x10 if name in folders else 0o100644 << 16
            archive.writestr(
                entry, files.get(name, b""), zipfile.ZIP_STORED if name in folders else zipfile.ZIP_DEFLATED
            )
    return path


def packing_list(fmu: Path) -> list[str]:
    """What a Python FMU carries of the user's, and what it leaves out."""
    with zipfile.ZipFile(fmu) as archive:
        return archive.read(PACKING_LIST).decode().splitlines() if PACKING_LIST in archive.namelist() else []


def is_own_archive(path: Path, entry: str, mark: bytes) -> bool:
    """Whether `write_archive` made it, with `mark` in this entry. A tool that changes an entry gives it a date."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open(entry) as stream:
            return all(info.date_time == EPOCH for info in archive.infolist()) and mark in stream.read(LARGEST_ENTRY)
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, RuntimeError):
        return False


def is_own_fmu(path: Path) -> bool:
    """That of a pythonfmu script names pythonfmu as its tool, and is known by our licence in it."""
    if is_own_archive(path, "modelDescription.xml", b'generationTool="PythonFMU'):
        return is_own_archive(path, "documentation/licenses/fmusmith.txt", b"")
    return is_own_archive(path, "modelDescription.xml", b'generationTool="fmusmith ')
