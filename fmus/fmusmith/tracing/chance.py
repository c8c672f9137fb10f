"""Refuses a method that reads the clock, a random source or an iterator, of which a trace would keep one value.

Only the tracing thread is watched. Where it is unclear whether a reading reached the result, as when a library takes
it or another thread may have, the method is traced again and must give the same.
"""

import dis
import inspect
import io
import pickle
import random
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice, pairwise
from types import CodeType, FrameType, ModuleType
from typing import Any, TypeVar

import numpy as np

from fmusmith.support.errors import InputError, is_users, place

Result = TypeVar("Result")
RANDOM = (
    "a trace would draw this random number once, and keep it for ever; "
    "use normal(seed, draw) or uniform(seed, draw) from fmusmith.math"
)
CLOCK = "a trace would read the clock once, and keep that time for ever; use self.time, or a Parameter"
ITERATOR = "a trace would take one item from this iterator, and keep it for ever; count in a State, or use a list"
UNSTEADY = (
    "this gives another result each time it is traced, and a trace would keep one for ever; in place of a clock, "
    "a random source or an iterator, use self.time, normal(seed, draw) from fmusmith.math, or a State"
)

STOPWATCHES = {
    name + suffix
    for name in ("time", "perf_counter", "monotonic", "process_time", "thread_time", "clock_gettime")
    for suffix in ("", "_ns")
}
CALENDARS = {"now", "utcnow", "today", "localtime", "gmtime", "strftime", "ctime", "asctime"}
ENTROPY = {"urandom", "getrandom", "generate_time_safe"}
WATCHED = STOPWATCHES | CALENDARS | ENTROPY | {"random", "getrandbits", "seed"}
# These only pass a reading on to their caller.
GO_BETWEENS = {"random", "secrets", "uuid"}
NUMPY_GENERATORS = (np.random.Generator, np.random.RandomState, np.random.BitGenerator)
DEEPEST_OBJECT, MOST_MEMBERS = 4, 1000


class _Watch:
    """What the calling thread runs."""

    def __init__(self) -> None:
        self.codes: dict[int, tuple[CodeType, dict[str, Any]]] = {}
        self.refusals: list[str] = []
        self.stopwatches: list[tuple[str, str]] = []
        self.seeded: list[random.Random] = []
        self.is_in_doubt = False

    @contextmanager
    def running(self) -> Iterator[None]:
        codes = self.codes

        def hook(frame: FrameType, event: str, function: Any) -> None:
            if event == "call":
                if id(frame.f_code) not in codes:
                    codes[id(frame.f_code)] = frame.f_code, frame.f_globals
            elif event == "c_call" and function.__name__ in WATCHED:
                self._note(frame, function)

        earlier: Any = sys.getprofile()
        sys.setprofile(hook)
        try:
            yield
        finally:
            # cProfile's own hook is no Python function, and only it can put that back.
            getattr(earlier, "enable", partial(sys.setprofile, earlier))()

    def _note(self, frame: FrameType, function: Any) -> None:
        name, owner = function.__name__, function.__self__
        is_generator = isinstance(owner, random.Random)
        if is_generator and name == "seed":
            if frame.f_locals.get("a") is not None:
                self.seeded.append(owner)
            return
        is_clock = owner is time or (isinstance(owner, type) and name in CALENDARS)
        if not (is_clock or name in ENTROPY or (is_generator and owner not in self.seeded)):
            return
        while frame.f_back and frame.f_globals.get("__name__") in GO_BETWEENS:
            frame = frame.f_back
        where = place(frame.f_code.co_filename, frame.f_lineno)
        # A RandomState takes entropy even when it is given a seed.
        if not is_users(frame.f_code.co_filename) or (name in ENTROPY and "RandomState" in frame.f_code.co_names):
            self.is_in_doubt = True
        elif name in STOPWATCHES:
            self.stopwatches.append((name, where))
        else:
            self.refusals.append(f"{where}: {CLOCK if is_clock else RANDOM}")

    def users_codes(self) -> list[tuple[CodeType, dict[str, Any]]]:
        return [(code, scope) for code, scope in self.codes.values() if is_users(code.co_filename)]


def without_chance(
    trace: Callable[[], Result], contents: Callable[[Result], Any], constants: list[Any], where: str
) -> Result:
    """`constants` are the outside values that the method names. Results are compared by their `contents`."""
    watch, shared_state = _Watch(), _numpys_shared_state()
    with watch.running():
        result = trace()
    has_drawn = _numpys_shared_state() != shared_state
    codes = watch.users_codes()
    names = {name for code, _ in codes for name in code.co_names}
    words = names | {constant for code, _ in codes for constant in code.co_consts if isinstance(constant, str)}
    held = list(_within([*constants, *(scope.get(name) for code, scope in codes for name in code.co_names)]))
    generators = [value for value in held if isinstance(value, NUMPY_GENERATORS) and not _is_numpys_shared(value)]
    has_iterator = any(isinstance(value, Iterator) and not isinstance(value, io.IOBase) for value in held)

    # It takes two readings to time a piece of work, which need not touch the result.
    readings = Counter(name for name, _ in watch.stopwatches)
    refusals = watch.refusals + [f"{line}: {CLOCK}" for name, line in watch.stopwatches if readings[name] == 1]
    if has_drawn and _names_a_shared_draw(codes):
        refusals.append(f"{where}: {RANDOM}")
    if names & {"datetime64", "Timestamp"} and words & {"now", "today"}:
        refusals.append(f"{where}: {CLOCK}")
    if has_iterator and names & {"next", "__next__", "send"}:
        refusals.append(f"{where}: {ITERATOR}")
    if refusals:
        raise InputError(refusals[0])

    has_partial = any(isinstance(value, partial) and inspect.isbuiltin(value.func) for value in held)
    if watch.is_in_doubt or readings or has_drawn or generators or has_iterator or has_partial:
        if readings:
            time.sleep(1)  # So that whole seconds differ too.
        states = pickle.dumps(generators)
        is_steady = contents(trace()) == contents(result)
        if pickle.dumps(generators) != states:
            raise InputError(f"{where}: {RANDOM}")
        if not is_steady:
            raise InputError(f"{where}: {UNSTEADY}")
    return result


def _numpys_shared_state() -> bytes:
    return pickle.dumps(np.random.get_state(legacy=False))


def _is_numpys_shared(generator: Any) -> bool:
    return generator is getattr(np.random.normal, "__self__", None)


def _names_a_shared_draw(codes: list[tuple[CodeType, dict[str, Any]]]) -> bool:
    """NumPy's functions escape the hook, and a rare event could come out the same in two traces."""
    functions = []
    for code, scope in codes:
        functions += [scope.get(name) for name in code.co_names if name in scope]
        for first, second in pairwise(dis.get_instructions(code)):
            owner = first.argval if first.opname == "LOAD_GLOBAL" else ""
            is_module = first.argval == "random" if first.opname == "LOAD_ATTR" else scope.get(owner) is np.random
            if is_module and isinstance(second.argval, str):
                functions.append(getattr(np.random, second.argval, None))
        if "rvs" in code.co_names and "random_state" not in repr(code.co_consts):
            functions.append(np.random.normal)
    is_seeded = any(function is np.random.seed for function in functions)
    return not is_seeded and any(
        inspect.isroutine(f) and _is_numpys_shared(getattr(f, "__self__", 0)) for f in functions
    )


def _within(values: Iterable[Any], depth: int = 0, seen: set[int] | None = None) -> Iterator[Any]:
    """The values, and what they hold."""
    seen = set() if seen is None else seen
    for value in values:
        if id(value) in seen or isinstance(value, ModuleType | type) or inspect.isfunction(value):
            continue
        seen.add(id(value))
        yield value
        members: Iterable[Any] = value if isinstance(value, list | tuple) else ()
        if inspect.ismethod(value) or inspect.isbuiltin(value):
            members = [value.__self__]
        elif isinstance(attributes := value if isinstance(value, dict) else getattr(value, "__dict__", None), dict):
            members = attributes.values()
        if depth < DEEPEST_OBJECT:
            yield from _within(list(islice(members, MOST_MEMBERS)), depth + 1, seen)
