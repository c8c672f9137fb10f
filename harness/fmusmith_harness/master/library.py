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

COUNTS, POINTERS = 4, 14
_TYPES = ["int64_t"] * COUNTS + ["void *"] * POINTERS
_HEADER = COUNTS + 1
# Numba's functions take two more arguments, for their result and their exception, and are not exported.
# The others come in one array, since ctypes would spend more time on passing them than a step takes.
EXPORT = f"""
#include <stdint.h>
#include "fmi2Functions.h"
int32_t advance(void *, void *, {", ".join(_TYPES)});
FMI2_Export int run(const int64_t *arguments) {{
    void *unused[2];
    advance(unused, unused + 1, {", ".join(f"({kind})arguments[{i}]" for i, kind in enumerate(_TYPES))});
    return (int)((const int64_t *)arguments[{_HEADER}])[{protocol.STATUS}];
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
    """Takes a ctypes array of the arguments of `advance`, and gives the status."""
    return ctypes.CDLL(str(library_path())).run
