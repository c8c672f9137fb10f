"""Builds a program with the Python back end."""

import pickle
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from types import CodeType
from typing import Any

from fmusmith.export.contents import Contents
from fmusmith.export.description import model_description
from fmusmith.export.documentation import documentation_files
from fmusmith.export.fingerprint import extended, fingerprint, key_of, own_files, toolchain
from fmusmith.language.reach import reach
from fmusmith.language.variables import decode_text
from fmusmith.native.zig import Platform
from fmusmith.program import Program
from fmusmith.python.carrying import CarriedFiles, lines_of
from fmusmith.python.front import front_files
from fmusmith.python.named_paths import folder_inside
from fmusmith.python.packing import Resources, portable_pickle, refuse_building_on_import
from fmusmith.support.archive import write_archive
from fmusmith.support.cache import cached
from fmusmith.support.errors import InputError


def build_python(program: Program, platforms: list[Platform], progress: Callable[[str], None]) -> Path:
    """The program is pickled. It refers to the classes of Algorithms, which travel as their own source files."""
    contents = Contents(program)
    carried = CarriedFiles(contents.functions, _texts(program))
    carried.packages |= {"bytecode", "casadi", "numpy"} if program.algorithms else {"casadi", "numpy"}
    for cls in dict.fromkeys(method.part.cls for method in program.algorithms):
        refuse_building_on_import(cls)
        carried.add_class(cls)
    carried.add_imports_of_listed_modules()
    pickled_program = _pickled(program, carried)
    moved = _add_loose_functions(contents, carried)
    running = [reach(method.part.cls, getattr(method.part.cls, method.name)) for method in program.algorithms]
    carried.refuse_outside(code for found in running for code in found.codes)

    def make(path: Path) -> None:
        resources = Resources(carried, contents)
        guid = fingerprint(toolchain(), program, carried.files, resources.changes, depth="names")
        own_code = own_files() | {
            "fmusmith/python/program.pickle": _pickled(program, carried, moved) if moved else pickled_program,
            "fmusmith/python/guid.txt": guid.encode(),
        }
        carried.packages.discard("fmusmith")  # It is carried.
        files = resources.files("fmusmith.python.slave:Slave", own_code)
        files |= front_files(program.name, guid, platforms, progress)
        files |= documentation_files(program, resources.needs(), ["fmusmith", "pythonfmu"])
        write_archive(path, files | {"modelDescription.xml": model_description(program, guid, "python")})

    key = extended(key_of(contents), toolchain(), carried.files, sorted(carried.hidden), platforms)
    return cached(key, f"{program.name}.fmu", make)


def _pickled(program: Program, carried: CarriedFiles, moved: dict[int, Any] | None = None) -> bytes:
    try:
        return portable_pickle(program, carried, (lambda value: moved.get(id(value))) if moved else None)
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(f"{program.name}: {error}; create that object in initialize()") from None


def _texts(program: Program) -> dict[str, str]:
    texts: dict[str, str] = {}
    for part in (method.part for method in program.algorithms):
        texts |= {name: str(value) for name, value in part.options.items() if isinstance(value, str | Path)}
        texts |= {name: decode_text(v.start) for name, v in part.variables.items() if v.kind == "String"}
    return texts


def _add_loose_functions(contents: Contents, carried: CarriedFiles) -> dict[int, tuple[bool, str]]:
    """Carries what the functions of a script or a notebook need, which are pickled with the values of their globals.

    Gives, by their ids, the paths among those values that must lead into the FMU instead.
    """
    codes: dict[str, list[CodeType]] = defaultdict(list)
    for function in contents.functions:
        name = function.__globals__.get("__name__", "")
        if name in sys.modules and name not in carried.sources and function.__name__ != "equations":
            codes[name].append(function.__code__)
            for imported in contents.functions[function]:
                carried.add_module(imported)
    moved = {}
    for name, module_codes in codes.items():
        scope = vars(sys.modules[name])
        if not scope.get("__file__"):
            continue
        carried.add_lines(scope, {line for _, line in lines_of(module_codes)})
        script, inside = Path(scope["__file__"]).absolute(), folder_inside(scope)
        data = [Path(path) for path in carried.files if not path.endswith(".py")]
        for value in (binding.value for binding in contents.bindings):
            if data and isinstance(value, str | Path) and Path(value).is_relative_to(script.parent):
                path = inside / Path(value).relative_to(script.parent)
                if Path(value) == script or any(file.is_relative_to(path) for file in data):
                    moved[id(value)] = (isinstance(value, str), path.as_posix())
    return moved
