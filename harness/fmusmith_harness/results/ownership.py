"""Tells the files that a run or a sweep wrote from the user's, also from those that the user has changed."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from xxhash import xxh3_128

from fmusmith.support.files import write_text
from fmusmith.support.outputs import Seal, text_of
from fmusmith_harness.names import matlab_name

RECORD, REPORT = "run.json", "report.html"
SWEEP_RECORD, SWEEP_TABLE, JOURNAL = "sweep.json", "sweep.csv", "sweep.journal"
PAGE = Seal(
    "page", "<!-- {} -->", r"\s*<!doctype html>\n.{,2000}color: #1c2330; background: #fff; max-width: 76rem;.*</html>"
)
JUNIT = Seal(
    "verdicts", "<!-- {} -->", r'<\?xml [^>]*>\n<testsuites>\n[^\n]*\n[^\n]* name="runs to its end".*</testsuites>\n'
)
LONGEST_HEADER = 64 << 20
# A folder is copied in any order.
COPYING_SECONDS = 60


def write_record(path: Path, record: dict[str, Any]) -> None:
    """Adds a checksum of each data file beside it, and of the rest of itself."""
    files = {file.name: _digest(file) for file in sorted(path.parent.iterdir()) if file.name != REPORT}
    write_text(path, json.dumps(record | {"files": files | {path.name: _record_digest(record)}}, indent=1))


def is_own(path: Path) -> bool:
    if path.name == REPORT:
        return PAGE.is_on(path)
    if path.name == JOURNAL:
        with path.open("rb") as stream:
            return b'{"key": "'.startswith(stream.read(64).lstrip()[:9])
    record_path = path.with_name(SWEEP_RECORD if path.name in (SWEEP_RECORD, SWEEP_TABLE) else RECORD)
    # Whatever is amiss in the record, it does not vouch for the file.
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        record = json.loads(text_of(record_path)) if record_path.is_file() else {}
        if (files := record.pop("files", None)) is None:
            return _is_from_version_0_2(path, record)
        return path.name in files and files[path.name] == (
            _record_digest(record) if path == record_path else _digest(path)
        )
    return False


def _digest(path: Path) -> str:
    """It only has to notice an edit, and SHA-256 would take half as long as writing the file."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, xxh3_128).hexdigest()


def _record_digest(record: dict[str, Any]) -> str:
    return xxh3_128(json.dumps(record).encode()).hexdigest()


def _is_from_version_0_2(path: Path, record: dict[str, Any]) -> bool:
    """It kept no hashes, so its files are known by their columns, and by being no newer than what it wrote last."""
    import polars as pl
    from scipy.io import whosmat

    last = path.with_name(REPORT if path.name == SWEEP_TABLE else RECORD)
    if last.exists() and path.stat().st_mtime > last.stat().st_mtime + COPYING_SECONDS:
        return False
    with path.open("rb") as stream:
        header = stream.readline(LONGEST_HEADER)
    if path.name == SWEEP_TABLE:
        return header.startswith(b"case,") and header.endswith(b",outcome,end time,message\n")
    if "fmusmith" not in record["provenance"]["versions"]:
        return False
    names = [signal["name"] for signal in record["signals"]]
    if path.suffix == ".csv":
        return header == pl.DataFrame(schema=names).write_csv().encode()
    # A damaged file makes these readers raise nearly anything.
    with suppress(Exception):
        if path.suffix == ".parquet":
            return list(pl.read_parquet_schema(path)) == names
        if path.suffix == ".mat":
            variables = {matlab_name(name.partition(".")[0]) for name in names}
            is_scipys = header.startswith(b"MATLAB 5.0 MAT-file Platform")
            return is_scipys and {name for name, *_ in whosmat(path)} == variables
    return path.name == RECORD
