"""The documentation folder of an FMU."""

from importlib.metadata import distribution
from pathlib import Path

import numpy as np

from fmusmith.language.variables import decode_text
from fmusmith.program import Program, StoredVariable
from fmusmith.support.errors import shortened
from fmusmith.version import __version__

SECTIONS = {"Parameters": "parameter", "Inputs": "input", "Outputs": "output", "States": "state"}


def documentation_files(program: Program, needs: list[str], licensed: list[str]) -> dict[str, bytes]:
    """`needs` is what the importing tool must have; `licensed` names the distributions whose code is inside."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")), autoescape=True
    )
    sections = {
        title: [v for v in program.visible if ("output" if v.output else v.role) == role]
        for title, role in SECTIONS.items()
    }
    page = environment.get_template("index.html").render(
        program=program, sections=sections, needs=needs, start=_start, version=__version__
    )
    return {"documentation/index.html": page.encode()} | notices(needs, licensed)


def notices(needs: list[str], licensed: list[str]) -> dict[str, bytes]:
    files = {"documentation/externalDependencies.txt": "\n".join([*needs, ""]).encode()} if needs else {}
    for name in licensed:
        texts = [file for file in distribution(name).files or () if ".dist-info" in str(file) and "LICEN" in file.name]
        files |= {f"documentation/licenses/{name}.txt": file.read_text("utf-8").encode() for file in texts[:1]}
    return files


def _start(variable: StoredVariable) -> str:
    if variable.initial == "calculated":
        return ""
    if variable.kind == "String":
        return decode_text(variable.start)
    names = {value: name for name, value in variable.enumeration.items} if variable.enumeration else {}
    names = {0: "false", 1: "true"} if variable.kind == "Boolean" else names
    values = variable.start[:1] if np.all(variable.start == variable.start[0]) else variable.start
    return shortened([names.get(value, f"{value:.10g}") for value in values])
