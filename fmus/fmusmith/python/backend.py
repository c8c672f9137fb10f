"""The files that the Python back end puts in an FMU."""

import sys
from pathlib import Path

from fmusmith.errors import InputError
from fmusmith.export.fingerprint import own_files
from fmusmith.native.zig import package_folder
from fmusmith.pickling import pickled
from fmusmith.program import Program
from fmusmith.python.carrying import Cargo

PYTHON = f"CPython {sys.version_info.major}.{sys.version_info.minor}, as a shared library, inside the importing process"


def slave_files(name: str, guid: str, code: dict[str, bytes], factory: str) -> dict[str, bytes]:
    """pythonfmu's library and package around `code`; `factory` is the module:callable that makes the slave."""
    pythonfmu = package_folder("pythonfmu")
    # Python caches modules by name, so two FMUs in one process must not share the name of their entry.
    entry = f"fmu_{guid}"
    files = {
        "resources/slavemodule.txt": entry.encode(),
        "resources/factory.txt": factory.encode(),
        f"resources/{entry}.py": Path(__file__).with_name("entry.py").read_bytes(),
    }
    files |= {f"resources/code/{path}": content for path, content in code.items()}
    files |= {f"resources/pythonfmu/{path.name}": path.read_bytes() for path in pythonfmu.glob("*.py")}
    for library in pythonfmu.glob("resources/binaries/*/*"):
        files[f"binaries/{library.parent.name}/{name}{library.suffix}"] = library.read_bytes()
    return files


class PythonPackage:
    """The program is pickled. It refers to the classes of Algorithms, which travel as their own source files."""

    def __init__(self, program: Program) -> None:
        self.name = program.name
        self.cargo = Cargo()
        self.cargo.packages |= {"casadi", "numpy"}
        try:
            self.pickled = pickled(program, lambda path: Path(path).name, self.cargo.add_module)
        except TypeError as error:
            raise InputError(f"{program.name}: {error}; create that object in initialize()") from None
        for method in program.algorithms:
            self.cargo.add_class(method.part.cls)
        self.code = self.cargo.files | (
            {"program.pickle": self.pickled} if "cloudpickle" in self.cargo.packages else {}
        )

    def needs(self) -> list[str]:
        return [PYTHON, *self.cargo.requirements()]

    def files(self, guid: str) -> dict[str, bytes]:
        code = own_files() | self.cargo.files | {"program.pickle": self.pickled, "guid.txt": guid.encode()}
        requirements = "\n".join([*self.cargo.requirements(), ""]).encode()
        return slave_files(self.name, guid, code, "fmusmith.python.slave:Slave") | {
            "resources/requirements.txt": requirements
        }
