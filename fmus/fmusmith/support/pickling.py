"""Pickles the user's code by value, keeping the file names that error messages need."""

import io
import marshal
from collections.abc import Callable
from types import CodeType
from typing import Any


def pickled(
    value: Any,
    filename: Callable[[str], str] = str,
    on_reference: Callable[[str], None] | None = None,
    persistent_id: Callable[[Any], Any] | None = None,
) -> bytes:
    """`on_reference` hears of each module that is referred to by name."""
    import cloudpickle

    def renamed(code: CodeType) -> CodeType:
        constants = tuple(renamed(c) if isinstance(c, CodeType) else c for c in code.co_consts)
        return code.replace(co_filename=filename(code.co_filename), co_consts=constants)

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, CodeType):
                return marshal.loads, (marshal.dumps(renamed(value), 2),)
            reduction = super().reducer_override(value)
            if on_reference and isinstance(value, type(io)):
                on_reference(value.__name__)
            elif on_reference and reduction is NotImplemented and isinstance(value, type | type(pickled)):
                on_reference(value.__module__)
            return reduction

    if persistent_id:
        Pickler.persistent_id = staticmethod(persistent_id)
    stream = io.BytesIO()
    Pickler(stream, protocol=5).dump(value)
    return stream.getvalue()
