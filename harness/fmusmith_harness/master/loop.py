"""The master's stepping loop, which Numba compiles ahead of time into a cached library."""

from typing import Any

from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic

from fmusmith.native.compiled.library import compiled
from fmusmith_harness.fmi.instance import OK, WARNING
from fmusmith_harness.planning import protocol as p

INTEGERS, REALS = types.CPointer(types.int64), types.CPointer(types.float64)
WORD = ir.IntType(64)


def entries(_: object) -> dict[str, tuple[Any, Any]]:
    scalars = (types.int64,) * 4
    return {"advance": (advance, (*scalars, *(INTEGERS,) * 6, *(REALS,) * 7, types.CPointer(types.int32)))}


@intrinsic  # type: ignore[untyped-decorator]
def _call(typing_context: Any, function: Any, instance: Any, first: Any, second: Any, third: Any) -> Any:
    """An FMI function of four arguments, by its address."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.IntType(32), [argument.type for argument in arguments[1:]])
        return builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), arguments[1:])

    return types.int32(function, instance, first, second, third), generate


@intrinsic  # type: ignore[untyped-decorator]
def _address(typing_context: Any, pointer: Any) -> Any:
    return types.int64(pointer), lambda context, builder, signature, arguments: builder.ptrtoint(arguments[0], WORD)


def _pointer_to(element: Any) -> Any:
    kind = types.CPointer(element)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(kind))

    return intrinsic(lambda typing_context, address: (kind(types.int64), generate))


_bytes_at, _words_at = _pointer_to(types.uint8), _pointer_to(types.int64)


@compiled
def _time(clock: Any, index: int) -> Any:
    return (
        clock[p.STOP] if index >= clock[p.STEPS] else clock[p.START] + index * clock[p.NUMERATOR] / clock[p.DENOMINATOR]
    )


@compiled
def _look_up(series: Any, place: int, time: float, slack: float) -> Any:
    length, cursor = int(series[place + p.LENGTH]), int(series[place + p.CURSOR])
    times = place + p.SERIES_HEADER
    while cursor + 1 < length and series[times + cursor + 1] <= time + slack:
        cursor += 1
    while cursor > 0 and series[times + cursor] > time + slack:
        cursor -= 1
    series[place + p.CURSOR] = cursor
    here = times + cursor
    if not series[place + p.INTERPOLATE] or cursor + 1 == length or time <= series[here]:
        return series[here + length]
    share = (time - series[here]) / (series[here + 1] - series[here])
    return series[here + length] + share * (series[here + length + 1] - series[here + length])


@compiled
def _keep_text(source: int, destination: int) -> bool:
    """An FMU's string is only valid until the next call to it."""
    for i in range(8 * p.TEXT_SLOTS):
        _bytes_at(destination)[i] = _bytes_at(source)[i] if source else 0
        if _bytes_at(destination)[i] == 0:
            return True
    return False


@compiled
def _set_requested(header: Any, setters: Any, keys: Any, values: Any) -> bool:
    """`setters` holds each member's function and instance. The first bytes of a key are its value reference."""
    count = header[p.REQUESTS]
    header[p.REQUESTS] = 0
    for i in range(count):
        member = keys[i] >> p.REFERENCE_BITS
        header[p.BUSY_MEMBER] = member
        function, instance = setters[2 * member], setters[2 * member + 1]
        status = _call(function, instance, _address(keys) + 8 * i, 1, _address(values) + 8 * i)
        if status > WARNING:
            header[p.OPERATION], header[p.STATUS] = p.REQUEST, status
            return False
    return True


@compiled
def advance(
    steps: int,
    length: int,
    width: int,
    strict: int,
    table: Any,
    header: Any,
    sources: Any,
    columns: Any,
    setters: Any,
    request_keys: Any,
    request_values: Any,
    values: Any,
    gains: Any,
    offsets: Any,
    series: Any,
    rows: Any,
    clock: Any,
    integers: Any,
) -> None:
    """Runs the table `steps` times, or up to the first failure. Unless `strict`, a NaN is merely held back."""
    step = clock[p.NUMERATOR] / clock[p.DENOMINATOR]
    index = header[p.STEP_INDEX]
    values[0] = _time(clock, index)
    if not _set_requested(header, setters, request_keys, request_values):
        return
    for _ in range(steps):
        for operation in range(length):
            at = operation * p.COLUMNS
            every = table[at + p.EVERY]
            if every > 1 and index % every and index < clock[p.STEPS]:
                continue
            code, count, slot = table[at + p.CODE], table[at + p.COUNT], table[at + p.SLOT]
            function, instance, references = table[at + p.FUNCTION], table[at + p.INSTANCE], table[at + p.REFERENCES]
            header[p.BUSY_MEMBER] = table[at + p.MEMBER]
            status, bad = OK, 0
            if code == p.GET_REAL:
                status = _call(function, instance, references, count, _address(values) + 8 * slot)
                for i in range(slot, slot + count):
                    bad = i if values[i] - values[i] != 0.0 and not bad else bad
            elif code == p.STEP:
                whole = step * every if index + every <= clock[p.STEPS] else clock[p.STOP] - values[0]
                if count == 1:
                    status = _call(function, instance, values[0], whole, slot)
                else:
                    for part in range(count):
                        status = _call(function, instance, values[0] + part * whole / count, whole / count, slot)
                        if status > WARNING:
                            break
            elif code == p.SET_REAL:
                for i in range(slot, slot + count):
                    values[i] = gains[i] * values[sources[i]] + offsets[i]
                    bad = i if values[i] - values[i] != 0.0 and not bad else bad
                if not bad:
                    status = _call(function, instance, references, count, _address(values) + 8 * slot)
            elif code == p.RECORD:
                row = header[p.ROWS] * width
                for i in range(width):
                    rows[row + i] = values[columns[i]]
                index += 1
                header[p.ROWS] += 1
                header[p.STEP_INDEX], header[p.ROW_PENDING] = index, 0
                values[0] = _time(clock, index)
            elif code == p.LOOK_UP:
                values[slot] = _look_up(series, references, values[0], 1e-6 * step)
            elif code in (p.GET_INTEGER, p.GET_BOOLEAN):
                status = _call(function, instance, references, count, _address(integers))
                for i in range(count):
                    values[slot + i] = integers[i] if code == p.GET_INTEGER else integers[i] != 0
            elif code in (p.SET_INTEGER, p.SET_BOOLEAN):
                for i in range(slot, slot + count):
                    values[i] = gains[i] * values[sources[i]] + offsets[i]
                    integers[i - slot] = int(values[i])
                status = _call(function, instance, references, count, _address(integers))
            elif code == p.GET_STRING:
                _words_at(_address(integers))[0] = 0
                status = _call(function, instance, references, 1, _address(integers))
                if status <= WARNING and not _keep_text(_words_at(_address(integers))[0], _address(values) + 8 * slot):
                    status = p.TEXT_TOO_LONG
            else:
                _words_at(_address(integers))[0] = _address(values) + 8 * sources[slot]
                status = _call(function, instance, references, 1, _address(integers))
            if status > WARNING or (bad and strict):
                header[p.OPERATION], header[p.BAD_SLOT] = operation, bad
                header[p.STATUS] = status if status > WARNING else p.NOT_FINITE
                return
        header[p.ROW_PENDING] = strict
