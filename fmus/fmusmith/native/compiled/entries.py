"""The compiled form of an Algorithm's `self`, and the entry that moves it out of the block and back."""

import inspect
from functools import cache, wraps
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.experimental import structref
from numba.extending import intrinsic, overload_attribute, overload_method
from numba.np import arrayobj

from fmusmith.language.declarations import Declaration
from fmusmith.language.model import Model
from fmusmith.language.reach import reach
from fmusmith.language.variables import DTYPES, TEXT_BYTES, number_of
from fmusmith.native.compiled import library
from fmusmith.native.compiled.lowering import Unmet
from fmusmith.native.compiled.rewriting import Pipeline, jit
from fmusmith.program import AlgorithmMethod, AlgorithmPart
from fmusmith.support.errors import InputError, place_of

ARGUMENTS = (types.CPointer(types.float64), types.float64, types.float64)


def entries(methods: dict[str, AlgorithmMethod]) -> dict[str, tuple[Any, Any]]:
    return {symbol: (_entry(method), ARGUMENTS) for symbol, method in methods.items()}


def _field_type(part: AlgorithmPart, name: str) -> Any:
    variable = part.variables[name]
    if variable.kind == "String":
        return types.unicode_type
    if variable.shape:
        element = numba.from_dtype(np.dtype(DTYPES[variable.kind]))
        return types.Array(element, len(variable.shape), "C", readonly=not variable.is_assignable)
    if name not in part.enumerations:
        return numba.from_dtype(np.dtype(DTYPES[variable.kind]))
    member = next(iter(part.enumerations[name]))
    if number_of(member) != member.value:
        raise InputError(f"{variable.place}: a compiled Enum needs integer values, such as auto() gives")
    return numba.typeof(member)


@cache
def _self_type(part: AlgorithmPart) -> Any:
    kind = structref.register(type(f"SelfType{_self_type.cache_info().misses}", (types.StructRef,), {}))
    for name in dir(part.cls):
        member = part.options[name] if name in part.options else inspect.getattr_static(part.cls, name)
        if name in part.options and inspect.isfunction(member):
            member = staticmethod(member)
        if not (name.startswith("__") or name in ("time", "der", "require", "log")):
            _expose(kind, name, member)
    overload_method(kind, "require", prefer_literal=True)(_require)
    overload_method(kind, "log", prefer_literal=True)(_log)
    instance = kind([("time", types.float64), *((name, _field_type(part, name)) for name in part.variables)])
    instance.name = kind.__name__
    return instance


def _expose(kind: Any, name: str, member: Any) -> None:
    options = {"jit_options": {"pipeline_class": Pipeline, "error_model": "numpy"}, "strict": False}
    if isinstance(member, staticmethod):
        function = jit(member.__func__)
        overload_method(kind, name)(lambda self, *arguments: lambda self, *arguments: function(*arguments))
    elif inspect.isfunction(member):
        overload_method(kind, name, **options)(wraps(member)(lambda *_, **__: member))
    elif isinstance(member, property):
        overload_attribute(kind, name, **options)(lambda self: member.fget)
    elif not isinstance(member, Declaration | Model):
        overload_attribute(kind, name)(lambda self: lambda self: member)


def _literal(text: Any, call: str) -> str:
    if not isinstance(text, types.StringLiteral):
        library.refuse(f"the text of self.{call} must be a plain string in compiled code; log takes numbers after it")
    return str(text.literal_value)


def _require(self: Any, condition: Any, message: Any) -> Any:
    text = _literal(message, "require")

    def require(self: Any, condition: Any, message: Any) -> None:
        if not np.all(condition):
            raise Unmet(text)

    return require


def _log(self: Any, text: Any, *values: Any) -> Any:
    encoded = np.frombuffer(_literal(text, "log").encode() + b"\0", np.uint8)
    send = types.ExternalFunction("fmusmith_log", types.void(types.voidptr, types.voidptr, types.int64))

    def log(self: Any, text: Any, *values: Any) -> None:
        numbers = library.concatenate((0.0,) + values)[1:]
        send(encoded.ctypes, numbers.ctypes, len(numbers))

    return log


@intrinsic  # type: ignore[untyped-decorator]
def _cast(typing_context: Any, value: Any, like: Any) -> Any:
    """Between an enumeration and its integer, which have the same bits."""
    return like(value, like), lambda context, builder, signature, arguments: arguments[0]


def _view(dtype: Any, offset: int, shape: tuple[int, ...]) -> Any:
    """A compiled function from the block to an array inside it."""
    kind = types.Array(numba.from_dtype(np.dtype(dtype)), len(shape), "C")
    width = np.dtype(dtype).itemsize

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        view = arrayobj.make_array(kind)(context, builder)
        data = builder.bitcast(cgutils.gep(builder, arguments[0], offset), view.data.type)
        strides = [width * int(np.prod(shape[axis + 1 :])) for axis in range(len(shape))]
        lengths, steps = ([ir.IntType(64)(n) for n in numbers] for numbers in (shape, strides))
        return arrayobj.populate_array(view, data, lengths, steps, width, None)._getvalue()

    return intrinsic(lambda typing_context, block: (kind(block), generate))


@library.compiled
def _text(slots: Any) -> str:
    """UTF-8, one byte to a slot."""
    text, code, missing = "", 0, 0
    for slot in slots:
        byte = int(slot)
        if byte == 0:
            break
        if missing:
            code, missing = code << 6 | byte & 63, missing - 1
        else:
            missing = (byte >= 0xC0) + (byte >= 0xE0) + (byte >= 0xF0)
            code = byte & (63 >> missing) if missing else byte
        if not missing:
            text += chr(code)
    return text


@library.compiled
def _put_back(view: Any, value: Any) -> None:
    if value.ctypes.data != view.ctypes.data:
        library._copy(view.reshape(view.size), value)


def _entry(method: AlgorithmMethod) -> Any:
    """Written as source, since each variable takes a statement of its own type."""
    part = method.part
    function = getattr(part.cls, method.name)
    found = reach(part.cls, function)
    for name, where in found.stored_on_self.items():
        if name not in part.variables:
            raise InputError(f"{where}: a native FMU keeps only declared variables; make {name} a State")
    for code in (code for code in found.codes if "super" in code.co_names):
        raise InputError(f"{place_of(code)}: super() does not compile; name the class, as in Base.{code.co_name}(self)")
    scope = {"new": structref.new, "Self": _self_type(part), "method": jit(function), "np": np}
    scope |= {"cast": _cast, "text": _text, "put_back": _put_back, "as_variable": library.as_variable}
    loads, stores = ["self = new(Self)", "self.time = time"], []
    for name, variable in part.variables.items():
        if name not in found.loaded | found.stored:
            continue
        slot, field, view = f"block[{variable.offset}]", f"self.{name}", f"view_{name}(block)"
        stored_as = DTYPES[variable.kind] if variable.storage == "private" else np.float64
        scope[f"view_{name}"] = _view(stored_as, max(variable.offset, 0), variable.shape or (TEXT_BYTES,))
        scope[f"type_{name}"] = DTYPES.get(variable.kind)
        if variable.kind == "String":
            load, store = f"text({view})", ""
        elif variable.shape:
            conversion = "" if stored_as is DTYPES[variable.kind] else f".astype(type_{name})"
            load, store = f"as_variable({view}{conversion})", f"put_back({view}, {field})"
        elif variable.enumeration:
            load, store = f"cast(np.int64({slot}), {field})", f"{slot} = {field}.value"
        else:
            load, store = f"type_{name}({slot})", f"{slot} = {field}"
        loads.append(f"{field} = {load}")
        if variable.is_assignable:
            stores.append(store)
    body = "\n    ".join([*loads, "method(self, step)" if method.takes_step else "method(self)", *stores])
    exec(
        compile(f"def entry(block, time, step):\n    {body}", f"<frozen {place_of(function.__code__)}>", "exec"), scope
    )
    return library.compiled(scope["entry"])
