"""Zip files whose bytes depend on their contents alone."""

import zipfile
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from fmusmith.files import atomic

EPOCH = (1980, 1, 1, 0, 0, 0)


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
