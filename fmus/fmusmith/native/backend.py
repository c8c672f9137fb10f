"""The files that the native back end puts in an FMU."""

from collections.abc import Callable

from fmusmith.children import child_threads
from fmusmith.native import zig
from fmusmith.native.compiled import Job, machine_code
from fmusmith.native.functions import symbol_of
from fmusmith.native.source import c_source
from fmusmith.program import AlgorithmMethod, Program


def native_files(
    program: Program, guid: str, platforms: list[zig.Platform], progress: Callable[[str], None]
) -> dict[str, bytes]:
    source = c_source(program, guid)
    architectures = [architecture for platform in platforms for architecture in platform.architectures]
    objects = {}
    if program.algorithms:
        progress(f"{program.name}: compiling its methods with Numba")
        methods = {symbol_of(i): m for i, m in enumerate(program.methods) if isinstance(m, AlgorithmMethod)}
        objects = machine_code(Job("fmusmith.native.compiled.entries", methods), architectures)

    def library(platform: zig.Platform, architecture: zig.Architecture) -> bytes:
        slow = " (a minute or two the very first time, to build its C library)" * (platform.folder == "win64")
        progress(f"{program.name}: compiling for {architecture.zig}{slow}")
        return zig.link(program.name + platform.suffix, source, objects.get(architecture), architecture)

    with child_threads() as pool:
        slices = {p: [pool.submit(library, p, architecture) for architecture in p.architectures] for p in platforms}
    files = {
        f"binaries/{platform.folder}/{program.name}{platform.suffix}": zig.universal([job.result() for job in jobs])
        for platform, jobs in slices.items()
    }
    return files if program.algorithms else files | {f"sources/{program.name}.c": source.encode()}
