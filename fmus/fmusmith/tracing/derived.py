"""Variables that no method defines: a shared one in the part's own unit, and the seed that stands for a default."""

import dataclasses
import zlib
from typing import Any

import casadi as ca
import numpy as np

from fmusmith.language.declarations import Seed
from fmusmith.language.sharing import conversion
from fmusmith.language.structure import Part
from fmusmith.language.variables import LARGEST_INTEGER, Variable
from fmusmith.program import NAME_CHECKSUM
from fmusmith.tracing.recorder import Symbols

# Park and Miller's, so that an instance and a part do not give the same seed when their names are exchanged.
MULTIPLIER = 48271


def derive(root: Part, symbols: Symbols) -> tuple[list[Variable], dict[Variable, Any]]:
    """All the variables, and the definitions of the derived ones. A part reads those in place of its seeds."""
    variables, definitions = root.all_variables(), {}
    for variable in variables:
        if variable.source:
            gain, offset = conversion(variable.source.unit, variable.unit) or (1.0, 0.0)
            definitions[variable] = gain * symbols.column(variable.source) + offset
    checksum = Variable(NAME_CHECKSUM, "parameter", "Real", (), "", hidden=True, start=np.zeros(1))
    seeds = [(p, name) for p in root.walk() for name in p.variables if isinstance(getattr(p.cls, name), Seed)]
    for part, name in seeds:
        given, path = part.variables[name], part.prefix + name
        used = part.variables[name] = dataclasses.replace(given, name=path, hidden=True, source=given)
        own = ca.fmod(MULTIPLIER * symbols.column(checksum) + zlib.crc32(path.encode()), LARGEST_INTEGER)
        definitions[used] = ca.if_else(symbols.column(given) < 0, own, symbols.column(given))
        variables.append(used)
    return [*variables, checksum] if seeds else variables, definitions
