"""Any function of a model's variables, evaluated on plain numbers."""

from collections.abc import Callable, Mapping
from typing import Any

import casadi as ca
import numpy as np
from numpy.typing import NDArray

from fmusmith.language.model import Model
from fmusmith.language.structure import configured, flatten
from fmusmith.language.variables import shape_words
from fmusmith.support.errors import InputError
from fmusmith.tracing.recorder import Symbols, record
from fmusmith.tracing.signals import column


class Probe:
    """Traces `function(self)` once; calling the probe gives its result for numbers.

    `needs` names the states, inputs and outputs, and "time", on which the result depends. Inputs and parameters
    that a call leaves out keep their defaults. Values may have leading axes, such as time, which the result keeps.
    """

    def __init__(
        self, model: Model | type[Model], function: Callable[[Any], Any], parameters: Mapping[str, Any] | None = None
    ) -> None:
        root, symbols = flatten(configured(model, dict(parameters or {}))), Symbols()
        result = record(symbols, root, function, "condition").result
        values = column(result)
        used = [v for v in root.all_variables() if v in symbols and ca.depends_on(values, symbols.column(v))]
        self._name, self._shape = root.cls.__name__, np.shape(result)
        self._shapes = {"time": ()} | {v.name: v.shape for v in used}
        self._defaults = {v.name: v.start.reshape(v.shape) for v in used if v.role in ("parameter", "input")}
        self._function = ca.Function("probe", [ca.vertcat(symbols.time, symbols.column(*used))], [ca.cse(values)])
        self.needs = [v.name for v in used if v.role != "parameter"]
        if ca.depends_on(values, symbols.time):
            self.needs.append("time")
        else:
            self._defaults["time"] = np.zeros(())

    def __call__(self, values: Mapping[str, Any]) -> NDArray[np.float64]:
        known, blocks = self._defaults | dict(values), []
        for name, shape in self._shapes.items():
            if name not in known:
                raise InputError(f'{self._name}: "{name}" has no value; give one, or record it with output=True')
            value = np.asarray(known[name], dtype=float)
            leading = value.shape[: value.ndim - len(shape)]
            if (*leading, *shape) != value.shape:
                raise InputError(f"{self._name}: {name} has {shape_words(shape)}, not {shape_words(value.shape)}")
            blocks.append(value.reshape(*leading, -1))
        leading = np.broadcast_shapes(*(block.shape[:-1] for block in blocks))
        rows = np.concatenate([np.broadcast_to(block, (*leading, block.shape[-1])) for block in blocks], axis=-1)
        results = self._function(rows.reshape(-1, rows.shape[-1]).T).full().T
        return np.asarray(results, dtype=float).reshape((*leading, *self._shape))
