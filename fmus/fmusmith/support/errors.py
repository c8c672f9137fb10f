"""Errors that name a place, a cause and a remedy."""

import difflib
import sys
import sysconfig
import traceback
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from types import CodeType, FrameType

PACKAGE = Path(__file__).parents[1]

_HIDDEN_SIGNALS = "NumPy cannot see the signals in this array; build it with fmusmith.math.array"
_READ_ONLY = "this array cannot be changed here: it is a parameter, an input, or a state in equations()"
# NumPy gives these no type of their own. Its words choose only how a message is put, never what happens next.
NUMPY_COMPLAINTS = (
    (ValueError, "read-only", _READ_ONLY),
    (TypeError, "dtype('O')", _HIDDEN_SIGNALS),
    (TypeError, "loop of ufunc", _HIDDEN_SIGNALS),
)


class FmusmithError(Exception):
    """Its message is meant for the user and needs no traceback."""


class InputError(FmusmithError):
    """A model, a file or an argument is wrong."""


class SimulationError(FmusmithError):
    """A run could not go on."""


class MisuseError(TypeError):
    """Raised where the user's line is not known; whoever called the user's code adds it."""


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or what there is."""
    names = list(known)
    by_folded = {candidate.casefold(): candidate for candidate in names}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    if nearest:
        return f'did you mean "{by_folded[nearest[0]]}"?'
    return f"choose from {shortened(names)}" if names else "there is none"


def shortened(words: list[str], most: int = 12) -> str:
    return ", ".join(words if len(words) <= most else [*words[:most], "..."])


@cache
def is_users(filename: str) -> bool:
    """Whether a source file holds models, as opposed to the exporter, Python or an installed library."""
    path = Path(filename)
    if "fmusmith_models" in path.parts:
        return True
    installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts) or filename.startswith("<frozen")
    return not (installed or path.is_relative_to(PACKAGE) or path.is_relative_to(sysconfig.get_path("stdlib")))


def place(filename: str, line: int | None) -> str:
    """Without the folder, since places are also written into FMUs."""
    return f"{Path(filename).name}:{line}"


def place_of(code: CodeType) -> str:
    return place(code.co_filename, code.co_firstlineno)


def caller() -> str:
    """The innermost line of the user's that is running now."""
    frame: FrameType = sys._getframe(1)
    while frame.f_back and not is_users(frame.f_code.co_filename):
        frame = frame.f_back
    return place(frame.f_code.co_filename, frame.f_lineno)


def explain(error: BaseException, fallback: str) -> str:
    """One line for an exception that came out of the user's code."""
    if isinstance(error, SyntaxError):
        return f"{place(error.filename or fallback, error.lineno)}: {error.msg}; correct the syntax"
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if is_users(frame.filename)]
    own = [frame for frame in frames if "fmusmith_models" not in Path(frame.filename).parts] or frames
    where = place(own[-1].filename, own[-1].lineno) if own else fallback
    cause = error.__cause__ if isinstance(error.__cause__, MisuseError) else error
    if isinstance(cause, MisuseError | FmusmithError):
        return f"{where}: {cause}"
    if isinstance(error, ModuleNotFoundError):
        return f"{where}: {error}; install it, or put it beside the model"
    for kind, words, plain in NUMPY_COMPLAINTS:
        if isinstance(error, kind) and words in str(error):
            return f"{where}: {plain}"
    return f"{where}: {type(error).__name__}: {error}"
