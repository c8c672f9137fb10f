"""Compiles Python ahead of time, with Numba, to object code that needs no Python.

Numba runs in a process of its own. That lets us change how it raises exceptions and which processor it aims at
without touching the user's own use of Numba, and makes the result independent of what was compiled before.
"""

import os
import pickle
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fmusmith.native.zig import Architecture
from fmusmith.support.children import run_child
from fmusmith.support.errors import InputError, is_users
from fmusmith.support.pickling import pickled
from fmusmith.support.scratch import Scratch

HINT = "change it, or build with --backend python, which runs any Python"
ENVIRONMENT = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_BOUNDSCHECK": "1", "PYTHONHASHSEED": "0"}


@dataclass
class Job:
    """`module.entries(argument)` gives, for each symbol, a Numba dispatcher and its argument types."""

    module: str
    argument: Any = None


def machine_code(job: Job, architectures: Sequence[Architecture]) -> dict[Architecture, bytes]:
    with Scratch() as folder:
        exchange = Path(folder, "exchange.pickle")
        exchange.write_bytes(_pickled_by_value((job, [architecture.llvm for architecture in architectures])))
        environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
        command = [sys.executable, "-P", "-m", "fmusmith.native.compiled.objects", str(exchange)]
        done = run_child(command, env=environment | ENVIRONMENT)
        if done.returncode:
            raise InputError(f"Numba could not compile this ({done.stderr.strip().rpartition(chr(10))[2]}); {HINT}")
        answer = pickle.loads(exchange.read_bytes())
    if isinstance(answer, str):
        raise InputError(f"{answer}; {HINT}")
    return dict(zip(architectures, answer))


def _pickled_by_value(value: Any) -> bytes:
    """Pickles the user's code and globals as they are now, not as a fresh import would leave them."""
    import cloudpickle

    modules = [
        module
        for name, module in list(sys.modules.items())
        if is_users(getattr(module, "__file__", None) or "<frozen")
        and module.__name__ == name
        and not name.startswith(("fmusmith_", "__"))
        and name not in cloudpickle.list_registry_pickle_by_value()
    ]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return pickled(value)
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(f"the model uses an object that cannot be compiled ({error}); {HINT}") from None
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
