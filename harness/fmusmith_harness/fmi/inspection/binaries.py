"""Reads the shared libraries of an FMU without running them."""

from dataclasses import dataclass
from typing import Any

import lief

# Its own default arguments outlive a test process, which would end with a page of warnings about them.
lief.disable_leak_warning()

FMI_FUNCTIONS = frozenset(
    f"fmi2{name}"
    for name in (
        *("GetTypesPlatform", "GetVersion", "SetDebugLogging", "Instantiate", "FreeInstance", "SetupExperiment"),
        *("EnterInitializationMode", "ExitInitializationMode", "Terminate", "Reset", "DoStep", "CancelStep"),
        *(verb + kind for verb in ("Get", "Set") for kind in ("Real", "Integer", "Boolean", "String", "FMUstate")),
        *("FreeFMUstate", "SerializedFMUstateSize", "SerializeFMUstate", "DeSerializeFMUstate"),
        *("GetDirectionalDerivative", "SetRealInputDerivatives", "GetRealOutputDerivatives"),
        *(f"Get{kind}Status" for kind in ("", "Real", "Integer", "Boolean", "String")),
    )
)


@dataclass(frozen=True)
class Binary:
    architecture: str
    needs: list[str]
    exports: frozenset[str]
    imports: frozenset[str]
    is_signed: bool

    @property
    def needs_python(self) -> bool:
        return any(name.startswith("Py_") for name in self.imports) or any("python" in n.lower() for n in self.needs)


def read_binaries(content: bytes) -> list[Binary]:
    """One for each architecture; none if this is no library."""
    lief.logging.disable()
    parser: Any = lief
    is_mach_o = content[:4] in (b"\xca\xfe\xba\xbe", b"\xcf\xfa\xed\xfe")
    parsed = parser.MachO.parse(content) if is_mach_o else [parser.parse(content)]

    def names(functions: Any) -> frozenset[str]:
        return frozenset(function.name[is_mach_o:] for function in functions)

    return [
        Binary(
            binary.abstract.header.architecture.name.lower(),
            [getattr(library, "name", library) for library in binary.libraries if not _is_own_name(library)],
            names(binary.exported_functions),
            names(binary.imported_symbols if hasattr(binary, "imported_symbols") else binary.imported_functions),
            is_mach_o and binary.has_code_signature,
        )
        for binary in parsed or ()
        if binary
    ]


def _is_own_name(library: Any) -> bool:
    return isinstance(library, lief.MachO.DylibCommand) and library.command == lief.MachO.LoadCommand.TYPE.ID_DYLIB
