"""What every Python FMU holds around the user's code: our library, pythonfmu, and the script that it starts."""

from collections.abc import Callable
from pathlib import Path

from fmusmith.export.fingerprint import fingerprint, toolchain
from fmusmith.native import zig
from fmusmith.support import private_modules
from fmusmith.support.cache import cached
from fmusmith.support.errors import InputError
from fmusmith.support.files import atomic
from fmusmith.support.patching import expect
from fmusmith.support.private_modules import FAILURE, VERSION

PYTHON_LIBRARIES = {"linux64": f"libpython{VERSION}.so.1.0", "win64": "python3.dll"}
# What pythonfmu's library calls, and `entry.py` overrides or feeds.
PYTHONFMU_INTERNALS = (
    "_get_fmu_state",
    "_set_fmu_state",
    "_fmu_state_to_bytes",
    "_fmu_state_from_bytes",
    "_get_log_queue",
)
HERE = Path(__file__).parent


def python_platforms(platforms: list[zig.Platform]) -> list[zig.Platform]:
    """Those for which pythonfmu has a library."""
    served = [platform for platform in platforms if platform in map(zig.PLATFORMS.get, PYTHON_LIBRARIES)]
    if not served:
        raise InputError(
            "pythonfmu, and so the Python back end, runs only on x86-64 Linux and Windows; "
            "build with --target linux64,win64, or with the native back end"
        )
    return served


def front_files(
    identifier: str, guid: str, platforms: list[zig.Platform], progress: Callable[[str], None]
) -> dict[str, bytes]:
    from pythonfmu import Fmi2Slave

    for name in PYTHONFMU_INTERNALS:
        expect(Fmi2Slave, name)
    pythonfmu = zig.package_folder("pythonfmu")
    # Python caches modules by name, so two FMUs in one process must not share the name of their entry.
    entry = f"fmu_{guid}"
    files = {
        "resources/slavemodule.txt": entry.encode(),
        f"resources/{entry}.py": (HERE / "entry.py").read_bytes(),
        f"resources/{entry}_modules.py": Path(private_modules.__file__).read_bytes(),
    }
    files |= {f"resources/pythonfmu/{path.name}": path.read_bytes() for path in pythonfmu.glob("*.py")}
    for platform in platforms:
        (inner,) = pythonfmu.glob(f"resources/binaries/{platform.folder}/*{platform.suffix}")
        files[f"resources/pythonfmu/{inner.name}"] = inner.read_bytes()
        front = _library(platform, f"pythonfmu/{inner.name}", progress)
        files[f"binaries/{platform.folder}/{identifier}{platform.suffix}"] = front.read_bytes()
    return files


def _library(platform: zig.Platform, inner: str, progress: Callable[[str], None]) -> Path:
    """The same for every model."""
    name = f"front{platform.suffix}"
    macros = {"PYTHON_LIBRARY": PYTHON_LIBRARIES[platform.folder], "INNER_LIBRARY": inner, "FAILURE": FAILURE}

    def make(path: Path) -> None:
        (architecture,) = platform.architectures
        progress(f"the Python back end: {zig.announcement(architecture)}")
        source = "".join(f'#define {macro} "{text}"\n' for macro, text in macros.items())
        source += (HERE / "front.c").read_text(encoding="utf-8")
        with atomic(path) as partial:
            partial.write_bytes(zig.link(name, source, None, architecture))

    return cached(fingerprint(toolchain(), macros), name, make)
