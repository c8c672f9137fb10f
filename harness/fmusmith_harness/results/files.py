"""The files of a run: CSV, Parquet, MATLAB and JUnit."""

import math
import shutil
import xml.etree.ElementTree as ET
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fmusmith.support.errors import InputError, suggest
from fmusmith.support.tables import read_table
from fmusmith.support.xml_writing import add, serialized
from fmusmith_harness.names import arrays_of, matlab_name, whole_name
from fmusmith_harness.planning.checks import Verdict
from fmusmith_harness.planning.plan import Signal
from fmusmith_harness.results.folders import ResultFolder
from fmusmith_harness.results.ownership import JUNIT, RECORD, REPORT
from fmusmith_harness.results.recording import BLOCK_VALUES, Recording
from fmusmith_harness.spec.expressions import Block

if TYPE_CHECKING:
    import polars as pl

LARGEST_MAT = 2 << 30
# In a CSV file, a real takes up to 17 digits, a point, perhaps a sign, and a comma.
CSV_REAL_BYTES, CSV_INTEGER_BYTES = 20, 2


def check_space(needs: dict[Path, int], what: str, remedy: str) -> None:
    """`needs` gives the bytes for each folder, which need not exist yet. Folders on one disk add up."""
    totals: Counter[int] = Counter()
    for folder, needed in needs.items():
        place = next(place for place in (folder, *folder.absolute().parents) if place.exists())
        totals[disk := place.stat().st_dev] += needed
        if totals[disk] > (free := shutil.disk_usage(place).free):
            raise InputError(
                f"{what} needs about {totals[disk] / 1e9:.3g} GB and {free / 1e9:.3g} GB are free at {folder}; {remedy}"
            )


def row_bytes(signals: list[Signal], formats: tuple[str, ...]) -> int:
    """In all these formats together."""
    text = sum(CSV_REAL_BYTES if signal.kind == "Real" else CSV_INTEGER_BYTES for signal in signals)
    return sum(text if suffix == "csv" else 8 * len(signals) for suffix in set(formats))


def file_names(formats: Iterable[str]) -> list[str]:
    return [*(f"results.{suffix}" for suffix in formats), RECORD, REPORT]


def run_folder(
    path: Path, formats: tuple[str, ...], inputs: Collection[Path], *, overwrite: bool = False
) -> ResultFolder:
    """An earlier run's files in other formats go, so that they cannot pass for this one's."""
    return ResultFolder(path, file_names(formats), inputs, file_names(WRITERS), overwrite=overwrite)


def finite(values: dict[str, Any]) -> dict[str, Any]:
    """JSON has no infinity and no NaN, so they go as text."""
    return {name: str(v) if isinstance(v, float) and not math.isfinite(v) else v for name, v in values.items()}


def columns_by_name(signals: list[Signal]) -> dict[str, list[int]]:
    """Of each signal, and of each array in the order of its indices."""
    columns = {signal.name: column for column, signal in enumerate(signals)}
    arrays = {name: list(elements.values()) for name, elements in arrays_of(columns.items()).items()}
    return arrays | {name: [column] for name, column in columns.items()}


def frame(signals: list[Signal], rows: Block) -> "pl.DataFrame":
    import polars as pl

    columns = np.ascontiguousarray(rows.T)
    return pl.DataFrame(
        {s.name: column if s.kind == "Real" else column.astype(np.int32) for s, column in zip(signals, columns)}
    )


def _write_csv(path: Path, signals: list[Signal], recording: Recording) -> None:
    with path.open("wb") as stream:
        for number, rows in enumerate(recording.blocks()):
            frame(signals, rows).write_csv(stream, include_header=number == 0)


def _write_parquet(path: Path, signals: list[Signal], recording: Recording) -> None:
    from polars.io.plugins import register_io_source

    schema = frame(signals, recording.rows(0, 0)).schema
    source = register_io_source(lambda *_: (frame(signals, rows) for rows in recording.blocks()), schema=schema)
    source.sink_parquet(path, metadata={f"unit:{s.name}": s.unit for s in signals if s.unit})


def _write_mat(path: Path, signals: list[Signal], recording: Recording) -> None:
    """`time`, and a struct for each component with a field for each signal; an array has a column for each element."""
    from scipy.io import savemat

    rows = recording.rows()
    columns = columns_by_name(signals)
    contents: dict[str, Any] = {"time": rows[:, :1]}
    for name in dict.fromkeys(whole_name(signal.name) for signal in signals[1:]):
        component, field = map(matlab_name, name.split(".", 1))
        fields = contents.setdefault(component, {})
        fields[f"{field}_{len(fields)}" if field in fields else field] = rows[:, columns[name]]
    savemat(path, contents, long_field_names=True)


WRITERS: dict[str, Callable[[Path, list[Signal], Recording], None]] = {
    "csv": _write_csv,
    "parquet": _write_parquet,
    "mat": _write_mat,
}


def check_formats(formats: tuple[str, ...], values: int = 0) -> None:
    """`values` counts the numbers to be written."""
    for suffix in set(formats) - WRITERS.keys():
        raise InputError(f'there is no format "{suffix}"; {suggest(suffix, WRITERS)}')
    if "mat" in formats and 8 * values > LARGEST_MAT:
        raise InputError(
            f"the results take {8 * values / 2**30:.3g} GiB, and a .mat file holds {LARGEST_MAT >> 30} GiB; "
            "choose Parquet, or record less"
        )


def read_rows(path: Path, signals: list[Signal]) -> Recording:
    import polars as pl

    recording, names = Recording(len(signals)), [signal.name for signal in signals]
    try:
        source = pl.scan_parquet(path) if path.suffix == ".parquet" else pl.scan_csv(path, infer_schema=False)
        positions = {name: position for position, name in enumerate(source.collect_schema().names())}
        columns = [positions[name] for name in names]
        for batch in source.cast(pl.Float64).collect_batches(chunk_size=max(BLOCK_VALUES // len(names), 1)):
            if np.isnan(rows := batch.to_numpy()[:, columns]).any():
                raise ValueError("a cell is empty")
            recording.append(rows)
    except (pl.exceptions.PolarsError, ValueError, KeyError):
        # It has been through a spreadsheet.
        table, recording = read_table(path), Recording(len(signals))
        recording.append(np.column_stack([table[name] for name in names]))
    return recording


def write_junit(path: Path, name: str, verdicts: list[Verdict], failure: str | None, seconds: float = 0.0) -> None:
    """One test for the run itself, and one for each check."""
    root = ET.Element("testsuites")
    failures = sum(not verdict.passed for verdict in verdicts)
    suite = add(
        root,
        "testsuite",
        name=name,
        tests=len(verdicts) + 1,
        failures=failures,
        errors=int(bool(failure)),
        time=seconds,
    )
    case = add(suite, "testcase", classname=name, name="runs to its end", time=seconds)
    if failure:
        add(case, "error", message=failure)
    for verdict in verdicts:
        case = add(suite, "testcase", classname=name, name=verdict.name)
        if not verdict.passed:
            add(case, "failure", message=verdict.detail)
    JUNIT.write(path, serialized(root).decode())
