"""The table of what an importer may do with each variable."""

import sys
from itertools import accumulate

from fmusmith.language.variables import LARGEST_INTEGER, TEXT_BYTES
from fmusmith.program import StoredVariable
from fmusmith.stepping.constants import BEFORE_START, INPUT, INTEGER, PARAMETER, RESULT, RUNNING, TYPE_NAMES, Access

ROLES = {"parameter": PARAMETER, "input": INPUT}


def access_to(visible: list[StoredVariable]) -> Access:
    numbers = {slot: number for number, variable in enumerate(visible, 1) for slot in variable.references}
    references = max(numbers, default=0) + 1
    members = [[value for _, value in v.enumeration.items] if v.enumeration else [] for v in visible]
    return Access(
        REFERENCES=references,
        VARIABLE_OF_SLOT=tuple(numbers.get(slot, 0) for slot in range(references)),
        TYPE=(0, *(INTEGER if v.enumeration else TYPE_NAMES.index(v.kind) for v in visible)),
        ROLE=(0, *(ROLES.get(v.role, RESULT) for v in visible)),
        GROUP=(0, *(v.group for v in visible)),
        SETTABLE_IN=(0, *map(_settable_in, visible)),
        LEAST=(0.0, *(float(-_widest(v) if v.min is None else v.min) for v in visible)),
        GREATEST=(0.0, *(float(_widest(v) if v.max is None else v.max) for v in visible)),
        FIRST_MEMBER=(0, 0, *accumulate(map(len, members))),
        MEMBERS=tuple(value for values in members for value in values),
        TEXT_BYTES=TEXT_BYTES,
    )


def _settable_in(variable: StoredVariable) -> int:
    if not variable.settable:
        return 0
    return RUNNING if variable.role == "input" or variable.tunable else BEFORE_START


def _widest(variable: StoredVariable) -> float:
    """Finite, so that the bounds alone keep out infinity and NaN."""
    return sys.float_info.max if variable.kind == "Real" else LARGEST_INTEGER + 1.0
