"""Compiles and links for every platform with the C compiler that the ziglang wheel carries."""

import os
import platform
import struct
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from fmusmith.support.children import run_child
from fmusmith.support.errors import InputError, suggest
from fmusmith.support.scratch import Scratch


@dataclass(frozen=True)
class Architecture:
    zig: str
    llvm: str


@dataclass(frozen=True)
class Platform:
    """`folder` is its place under binaries/."""

    folder: str
    suffix: str
    architectures: tuple[Architecture, ...]


_ARM_LINUX = Architecture("aarch64-linux-gnu.2.17", "aarch64-unknown-linux-gnu")
_MACS = (
    Architecture("x86_64-macos.11.0", "x86_64-apple-macosx11.0.0"),
    Architecture("aarch64-macos.11.0", "arm64-apple-macosx11.0.0"),
)
PLATFORMS = {
    "linux64": Platform("linux64", ".so", (Architecture("x86_64-linux-gnu.2.17", "x86_64-unknown-linux-gnu"),)),
    "win64": Platform("win64", ".dll", (Architecture("x86_64-windows-gnu", "x86_64-w64-windows-gnu"),)),
    "darwin64": Platform("darwin64", ".dylib", _MACS),
    "aarch64-linux": Platform("aarch64-linux", ".so", (_ARM_LINUX,)),
}
# No fused multiply-add, so that every platform and the Python back end round alike.
# Vectorising straight-line code gains no speed, and takes over a minute on a linkage's equations.
FLAGS = (
    *("-O2", "-ffp-contract=off", "-fno-slp-vectorize", "-fno-math-errno"),
    *("-fvisibility=hidden", "-fPIC", "-shared", "-s", "-w"),
)


def host() -> Platform:
    if sys.platform == "linux" and platform.machine() == "aarch64":
        return Platform("linux64", ".so", (_ARM_LINUX,))  # Where FMPy looks on ARM too.
    return PLATFORMS[{"win32": "win64", "darwin": "darwin64"}.get(sys.platform, "linux64")]


def platforms_of(target: str) -> list[Platform]:
    """`target` is "all", "host" or platform names, separated by commas."""
    choices = {"all": [PLATFORMS[name] for name in ("linux64", "win64", "darwin64")], "host": [host()]}
    choices |= {name: [entry] for name, entry in PLATFORMS.items()}
    names = [name.strip() for name in target.split(",")]
    for name in set(names) - choices.keys():
        raise InputError(f'there is no target "{name}"; {suggest(name, choices)}')
    by_folder = {entry.folder: entry for name in names for entry in choices[name]}
    return [by_folder[folder] for folder in sorted(by_folder)]


def announcement(architecture: Architecture) -> str:
    slow = " (a minute or two the very first time, to build its C library)" if "windows" in architecture.zig else ""
    return f"compiling for {architecture.zig}{slow}"


def package_folder(name: str) -> Path:
    """Found without importing the package."""
    spec = find_spec(name)
    assert spec and spec.origin
    return Path(spec.origin).parent


def cc(arguments: Sequence[str | Path], folder: Path) -> None:
    """Runs the compiler in `folder`, with the FMI headers on its path."""
    command = [package_folder("ziglang") / "zig", "cc", "-I", package_folder("fmpy") / "c-code", *arguments]
    environment = os.environ | {"ZIG_LOCAL_CACHE_DIR": str(folder / "cache")}
    done = run_child(command, cwd=folder, env=environment)
    if done.returncode:
        raise InputError(f"the C compiler failed; check the free disk space, or report this:\n{done.stderr[-2000:]}")


def link(name: str, source: str, machine_code: bytes | None, architecture: Architecture) -> bytes:
    """A shared library with no undefined symbol, whose bytes depend on nothing but the arguments."""
    with Scratch() as folder:
        (folder / "model.c").write_text(source, encoding="utf-8")
        inputs = ["model.c"]
        if machine_code:
            inputs.append("compiled.obj" if "windows" in architecture.zig else "compiled.o")
            (folder / inputs[-1]).write_bytes(machine_code)
        system = architecture.zig.split("-")[1]
        linking = {"linux": ["-Wl,-z,defs", "-lm"], "macos": [f"-Wl,-install_name,@rpath/{name}"]}.get(system, [])
        cc(
            ["-target", architecture.zig, *FLAGS, "-DFMI2_OVERRIDE_FUNCTION_PREFIX", *inputs, *linking, "-o", name],
            folder,
        )
        return (folder / name).read_bytes()


def universal(libraries: Sequence[bytes]) -> bytes:
    """Mach-O libraries of several architectures as one file, each slice aligned to a 16 KiB page."""
    if len(libraries) == 1:
        return libraries[0]
    page = 1 << 14
    header, body = struct.pack(">II", 0xCAFEBABE, len(libraries)), b""
    for library in libraries:
        body += bytes(-len(body) % page)
        header += struct.pack(">5I", *struct.unpack_from("<II", library, 4), page + len(body), len(library), 14)
        body += library
    return header.ljust(page, b"\0") + body
