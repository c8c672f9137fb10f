"""Why an FMI call is refused. A refusal's code is the position of its message in `REFUSALS`.

An adapter fills in `call`, the function that was called, and `fmi`, the prefix of its version's functions. The rules
supply `value`, `limit`, `number` (a value reference), `name` (that of its variable) and `type`.
"""

# The first stands for a failure of the model itself, which has a message of its own.
REFUSALS = [""]
MODEL_FAILED = 0


def _refusal(message: str) -> int:
    REFUSALS.append(message)
    return len(REFUSALS) - 1


NOT_BEFORE_START = _refusal("{call} is not allowed before initialisation; call {fmi}EnterInitializationMode first")
NOT_WHILE_STARTING = _refusal("{call} is not allowed during initialisation; call {fmi}ExitInitializationMode first")
NOT_AFTER_START = _refusal("{call} is not allowed after initialisation; call {fmi}Reset first")
NOT_AFTER_END = _refusal("{call} is not allowed after {fmi}Terminate; call {fmi}Reset first")
NOT_AFTER_ERROR = _refusal("{call} is not allowed after an error; call {fmi}Reset or restore a saved state")

BAD_START_TIME = _refusal("the start time must be finite")
BAD_STEP = _refusal("the step must be positive and finite, not {value:g}")
JUMP_IN_TIME = _refusal(
    "the step starts at {value:.9g} s, but the model is at {limit:.9g} s; go on from there or restore a state"
)
PAST_STOP_TIME = _refusal("the step ends at {value:.9g} s, after the stop time; set a later one or none")

UNKNOWN_REFERENCE = _refusal("no {type} variable has the value reference {number:.0f}; import the FMU again")
NOT_SETTABLE = _refusal("{name} is computed by the model and cannot be set")
NO_LONGER_SETTABLE = _refusal(
    "{name} is fixed once initialisation has ended; set it before, or declare a tunable parameter"
)
NOT_FINITE = _refusal("{name} must be finite, not {value:g}")
TOO_SMALL = _refusal("{name} must be at least {limit:g}, not {value:g}")
TOO_LARGE = _refusal("{name} must be at most {limit:g}, not {value:g}")
NO_MEMBER = _refusal("{name} must be one of its enumeration's values, not {value:g}")
TEXT_TOO_LONG = _refusal("{name} must be text of less than {limit:g} bytes")
NO_INTEGER = _refusal("{name} is {value:g}, which is no 32-bit integer; make it a Real")
NOT_INDEPENDENT = _refusal("{name} is computed, so nothing can be derived by it")

FOREIGN_STATE = _refusal("this saved state is damaged or comes from another FMU; restore one from this build")
