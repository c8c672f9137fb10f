"""Builds and loads the compiled loop. A run with a warm cache never imports Numba."""

import ctypes
from functools import cache
from pathlib import Path
from typing import Any

from fmusmith.export.fingerprint import fingerprint, toolchain
from fmusmith.native import zig
from fmusmith.native.compiled import Job, machine_code
from fmusmith.support.cache import cached
from fmusmith.support.files import atomic
from fmusmith_harness.planning import protocol

COUNTS, POINTERS = 4, 11
_PARAMETERS = [*(f"int64_t a{i}" for i in range(COUNTS)), *(f"void *a{i}" for i in range(COUNTS, COUNTS + POINTERS))]
# Numba's functions take two more arguments, for their result and their exception, and are not exported.
EXPORT = f"""
#include <stdint.h>
#include "fmi2Functions.h"
int32_t advance(void *, void *, {", ".join(_PARAMETERS)});
FMI2_Export void run({", ".join(_PARAMETERS)}) {{
    void *unused[2];
    advance(unused, unused + 1, {", ".join(f"a{i}" for i in range(COUNTS + POINTERS))});
}}
"""


def library_path() -> Path:
    platform = zig.host()
    name = f"master{platform.suffix}"
    sources = [Path(file).read_bytes() for file in (Path(__file__).with_name("loop.py"), protocol.__file__, __file__)]

    def make(path: Path) -> None:
        objects = machine_code(Job("fmusmith_harness.master.loop"), platform.architectures)
        with atomic(path) as partial:
            partial.write_bytes(
                zig.universal([zig.link(name, EXPORT, code, target) for target, code in objects.items()])
            )

    return cached(fingerprint(toolchain(), sources, platform), name, make)


@cache
def compiled_loop() -> Any:
    run = ctypes.CDLL(str(library_path())).run
    run.argtypes, run.restype = [ctypes.c_int64] * COUNTS + [ctypes.c_void_p] * POINTERS, None
    return run
