"""Builds a program with the native back end."""

from collections.abc import Callable
from pathlib import Path

from fmusmith.export.contents import Contents
from fmusmith.export.description import model_description
from fmusmith.export.documentation import documentation_files
from fmusmith.export.fingerprint import extended, key_of, toolchain
from fmusmith.native import zig
from fmusmith.native.compiled import Job, machine_code
from fmusmith.native.constants import imported_constants
from fmusmith.native.functions import symbol_of
from fmusmith.native.source import c_source
from fmusmith.program import AlgorithmMethod, Program
from fmusmith.support.archive import write_archive
from fmusmith.support.cache import cached
from fmusmith.support.children import child_threads


def build_native(program: Program, platforms: list[zig.Platform], progress: Callable[[str], None]) -> Path:
    contents = Contents((toolchain(), program), "compiled", (method.name for method in program.algorithms))
    guid = key_of(contents)

    def make(path: Path) -> None:
        files = {"modelDescription.xml": model_description(program, guid, "native")}
        files |= _code_files(program, guid, contents, platforms, progress)
        files |= documentation_files(program, [], ["fmusmith", "numba"] if program.algorithms else ["fmusmith"])
        write_archive(path, files)

    return cached(extended(guid, platforms), f"{program.name}.fmu", make)


def _code_files(
    program: Program, guid: str, contents: Contents, platforms: list[zig.Platform], progress: Callable[[str], None]
) -> dict[str, bytes]:
    source = c_source(program, guid)
    architectures = [architecture for platform in platforms for architecture in platform.architectures]
    objects = {}
    if program.algorithms:
        progress(f"{program.name}: compiling its methods with Numba")
        methods = {symbol_of(i): m for i, m in enumerate(program.methods) if isinstance(m, AlgorithmMethod)}
        job = Job("fmusmith.native.constants", (imported_constants(contents.bindings), methods))
        objects = machine_code(job, architectures)

    def library(platform: zig.Platform, architecture: zig.Architecture) -> bytes:
        progress(f"{program.name}: {zig.announcement(architecture)}")
        return zig.link(program.name + platform.suffix, source, objects.get(architecture), architecture)

    with child_threads() as pool:
        slices = {p: [pool.submit(library, p, architecture) for architecture in p.architectures] for p in platforms}
    files = {
        f"binaries/{platform.folder}/{program.name}{platform.suffix}": zig.universal([job.result() for job in jobs])
        for platform, jobs in slices.items()
    }
    return files if program.algorithms else files | {f"sources/{program.name}.c": source.encode()}
