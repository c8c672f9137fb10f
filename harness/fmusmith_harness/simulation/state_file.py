"""A saved run: an uncompressed zip archive, whose comment is the SHA-256 of all that comes before it.

state.json        the format's version, the master's state, and what identifies the scenario
rows.f64          the recorded rows, as little-endian doubles
fmus/DIGEST.fmu   each FMU
states/NUMBER     each component's state, as its FMU serialises it
"""

import hashlib
import json
import os
import shutil
import zipfile
from collections.abc import Collection
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import IO, Any

import numpy as np

from fmusmith.support.errors import InputError
from fmusmith.support.outputs import replacing
from fmusmith.support.scratch import Scratch
from fmusmith_harness.fmi.description import FmuFile, read_fmu
from fmusmith_harness.master.state import MasterState, RunState
from fmusmith_harness.planning.checks import Tally
from fmusmith_harness.planning.plan import Assignment
from fmusmith_harness.results.recording import BLOCK_VALUES, Recording

FORMAT = 1
RECORD, ROWS = "state.json", "rows.f64"
SEAL, DIGEST_LENGTH = b"fmusmith state ", 64
LARGEST_RECORD = 256 << 20


@dataclass(frozen=True, kw_only=True)
class Origin:
    """The run that a state comes from. `is_cut_short` says that its stop has shortened a step."""

    time: float
    stop: float
    is_cut_short: bool
    traits: dict[str, str]
    toolchain: str
    fmus: dict[str, FmuFile]


# An FMU that was read from a state file lies in a folder that has to last as long as a plan may name it.
_folders: dict[str, Scratch] = {}


def is_state_file(path: Path) -> bool:
    """One that is whole and unchanged."""
    with path.open("rb") as stream:
        if (size := stream.seek(0, os.SEEK_END)) < len(SEAL) + DIGEST_LENGTH:
            return False
        stream.seek(size - len(SEAL) - DIGEST_LENGTH)
        comment = stream.read()
        return comment.startswith(SEAL) and comment == SEAL + _digest(stream, size - DIGEST_LENGTH)


def _digest(stream: IO[bytes], size: int) -> bytes:
    digest = hashlib.sha256()
    stream.seek(0)
    for position in range(0, size, BLOCK_VALUES):
        digest.update(stream.read(min(BLOCK_VALUES, size - position)))
    return digest.hexdigest().encode()


def write_state(path: Path, state: RunState, recording: Recording, origin: Origin, inputs: Collection[Path]) -> None:
    with replacing(path, is_state_file, inputs) as partial:
        with zipfile.ZipFile(partial, "w", strict_timestamps=False) as archive:
            archive.comment = SEAL + b"0" * DIGEST_LENGTH
            archive.writestr(RECORD, json.dumps(_record(state, recording, origin), indent=1))
            with archive.open(ROWS, "w", force_zip64=True) as stream:
                for rows in recording.blocks():
                    stream.write(rows.astype("<f8").tobytes())
            for fmu in {fmu.digest: fmu for fmu in origin.fmus.values()}.values():
                content = fmu.path.read_bytes() if fmu.path.is_file() else b""
                if hashlib.sha256(content).hexdigest() != fmu.digest:
                    raise InputError(f"{fmu.path}: it has changed since the run began; put it back, and save again")
                archive.writestr(f"fmus/{fmu.digest}.fmu", content)
            for number, name in enumerate(origin.fmus):
                assert isinstance(serialized := state.fmus[name], bytes)
                archive.writestr(f"states/{number}", serialized)
        with partial.open("r+b") as file:
            file.write(_digest(file, partial.stat().st_size - DIGEST_LENGTH))


def _record(state: RunState, recording: Recording, origin: Origin) -> dict[str, Any]:
    master = state.master
    return {
        "format": FORMAT,
        "origin": {field.name: getattr(origin, field.name) for field in fields(origin)}
        | {"fmus": {name: fmu.digest for name, fmu in origin.fmus.items()}},
        "master": {field.name: getattr(master, field.name) for field in fields(master)}
        | {
            "tallies": [asdict(tally) for tally in master.tallies],
            "pending": [asdict(change) for change in master.pending],
            "skipped_row": None if master.skipped_row is None else master.skipped_row.tolist(),
        },
        "signals": state.signals,
        "texts": state.texts,
        "has_open_row": state.has_open_row,
        "columns": recording.width,
    }


def read_state(path: Path) -> tuple[RunState, Recording, Origin]:
    if not path.is_file():
        raise InputError(f"{path}: there is no such file; name one that --save-state or a snapshot's save() wrote")
    try:
        with zipfile.ZipFile(path) as archive:
            with archive.open(RECORD) as stream:
                record = json.loads(stream.read(LARGEST_RECORD))
            if record["format"] > FORMAT:
                raise InputError(f"{path}: written by a later version, in format {record['format']}; upgrade fmusmith")
            if any(entry.compress_type != zipfile.ZIP_STORED for entry in archive.infolist()):
                raise ValueError("it was packed again")
            if not is_state_file(path):
                raise ValueError("its checksum is wrong")
            return _contents(archive, record)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # zipfile raises whatever the damage happens to cause.
        raise InputError(f"{path}: damaged, or no saved state ({error}); save the state again") from None


def _contents(archive: zipfile.ZipFile, record: dict[str, Any]) -> tuple[RunState, Recording, Origin]:
    recording = Recording(width := record["columns"])
    with archive.open(ROWS) as stream:
        while block := stream.read(8 * width * max(BLOCK_VALUES // width, 1)):
            recording.append(np.frombuffer(block, "<f8").astype(float).reshape(-1, width))
    fmus = {name: _extracted(archive, digest) for name, digest in record["origin"]["fmus"].items()}
    master = record["master"]
    master |= {
        "tallies": [Tally(**tally) for tally in master["tallies"]],
        "pending": [Assignment(**change) for change in master["pending"]],
        "skipped_row": None if master["skipped_row"] is None else np.array(master["skipped_row"], float),
        "log": [tuple(entry) for entry in master["log"]],
    }
    state = RunState(
        master=MasterState(**master),
        signals=record["signals"],
        texts=record["texts"],
        has_open_row=record["has_open_row"],
        fmus={name: archive.read(f"states/{number}") for number, name in enumerate(fmus)},
    )
    return state, recording, Origin(**record["origin"] | {"fmus": fmus})


def _extracted(archive: zipfile.ZipFile, digest: str) -> FmuFile:
    if digest not in _folders:
        folder = Scratch()
        with archive.open(f"fmus/{digest}.fmu") as source, (folder.path / "saved.fmu").open("wb") as target:
            shutil.copyfileobj(source, target)
        _folders[digest] = folder
    return read_fmu(_folders[digest].path / "saved.fmu")
