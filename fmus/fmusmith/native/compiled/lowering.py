"""Changes to Numba's code generation: exceptions become plain text with the user's line, and calls are traceable."""

from dataclasses import dataclass, field
from typing import Any

from llvmlite import ir
from numba.core import callconv, cgutils, codegen, lowering
from numba.core.runtime import nrtdynmod
from numba.extending import overload
from numba.np import arrayobj

from fmusmith.support.errors import is_users, place
from fmusmith.support.patching import replace

# Marks our own words inside Numba's error reports.
REFUSAL = "fmusmith: "


class Unmet(Exception):
    """A `require` that failed; its message needs no place."""


@dataclass
class _Instruction:
    """An instruction of the user's, and what it made the code refer to."""

    place: str
    builder: Any
    names: set[str] = field(default_factory=set)
    libraries: list[Any] = field(default_factory=list)


_open: list[_Instruction] = []
_lowered: list[_Instruction] = []
_entered = ["the model"]


def enter(where: str) -> None:
    _entered.append(where)


def latest_place() -> str:
    """The function whose compilation began last, for an error that names no line."""
    return _entered[-1]


def place_needing(symbol: str) -> str:
    for line in _lowered:
        modules = [library._final_module for library in line.libraries]
        names = line.names | {value.name for m in modules for value in (*m.functions, *m.global_variables)}
        if any(name.startswith(symbol) for name in names):
            return line.place
    return latest_place()


def install() -> None:
    def lower_instruction(self: Any, instruction: Any) -> None:
        if not is_users(instruction.loc.filename):
            original(self, instruction)
            return
        line = _Instruction(place(instruction.loc.filename, instruction.loc.line), self.builder)
        names, libraries = len(self.module.globals), len(self.library._linking_libraries)
        _open.append(line)
        try:
            original(self, instruction)
        finally:
            _open.pop()
        line.names, line.libraries = set(list(self.module.globals)[names:]), self.library._linking_libraries[libraries:]
        _lowered.append(line)

    original = replace(lowering.Lower, "lower_inst", lower_instruction)
    replace(callconv.CPUCallConv, "set_static_user_exc", _set_exception)
    replace(callconv.CPUCallConv, "set_dynamic_user_exc", _set_exception)
    replace(callconv.NumpyErrorModel, "fp_zero_division", _divide_by_zero)
    # Numba's own version formats the shapes into its message, which costs a second of compiling.
    replace(arrayobj, "raise_with_shape_context", _refuse_slice)
    overload(_refuse_slice)(arrayobj.ol_raise_with_shape_context_generic)
    reshape: Any = replace(
        arrayobj, "_attempt_nocopy_reshape", lambda *arguments: _reshape_in_row_order(reshape, *arguments)
    )
    # An instance runs on one thread at a time.
    replace(nrtdynmod, "_disable_atomicity", 1)
    # Numba would optimise each function again inside each of its callers, and load them all into this process.
    replace(codegen.JITCodeLibrary, "_optimize_functions", lambda *_: None)
    replace(codegen.JITCodeLibrary, "_optimize_final_module", lambda *_: None)
    replace(codegen.JITCodeLibrary, "_finalize_final_module", lambda library: replace(library, "_finalized", True))
    replace(codegen.JITCodeLibrary, "get_pointer_to_function", lambda *_: 0)
    replace(codegen.JITCPUCodegen, "set_env", lambda *_: None)


def _reshape_in_row_order(
    numbas_reshape: Any, context: Any, builder: Any, kind: Any, array: Any, axes: int, shape: Any, strides: Any
) -> Any:
    """Numba asks its C library for the new strides, which in row order are plain products."""
    if kind.layout != "C":
        return numbas_reshape(context, builder, kind, array, axes, shape, strides)
    stride = array.itemsize
    for axis in reversed(range(axes)):
        builder.store(stride, cgutils.gep_inbounds(builder, strides, 0, axis))
        stride = builder.mul(stride, builder.load(cgutils.gep_inbounds(builder, shape, 0, axis)))
    return ir.IntType(32)(1)


def _refuse_slice(source_shape: Any, slice_shape: Any) -> None:
    raise NotImplementedError


def _set_exception(
    convention: Any, builder: Any, exc: Any, exc_args: Any = None, nb_types: Any = None, **_: Any
) -> None:
    words = " ".join(argument for argument in exc_args or () if isinstance(argument, str))
    text = f"{getattr(exc, '__name__', 'Exception')}: {words}".removesuffix(": ")
    if exc is IndexError:
        text += "; check the index against the array's length"
    if exc is Unmet:
        text = f"@{words}"
    elif _open and _open[-1].builder is builder:
        text = f"@{_open[-1].place}: {text}"
    pointer = convention._get_excinfo_argument(builder.function)
    string = convention.context.insert_const_bytes(builder.module, text.encode() + b"\0")
    record = ir.Constant.literal_struct([string])
    exception = convention.context.insert_unique_const(builder.module, f".exception.{text.encode().hex()}", record)
    store = builder.store(builder.bitcast(exception, callconv.excinfo_ptr_t), pointer)
    # Numba's pruning of reference counts recognises the paths that raise by this mark.
    store.set_metadata("numba_exception_output", builder.module.add_metadata([ir.IntType(1)(1)]))


def _divide_by_zero(model: Any, builder: Any, exc_args: Any = None, loc: Any = None) -> bool:
    """Reals give infinity, as in NumPy; integers raise, as in Python, where Numba would quietly give 0."""
    if not (exc_args and "integer" in exc_args[0]):
        return False
    model.call_conv.return_user_exc(builder, ZeroDivisionError, exc_args)
    return True
