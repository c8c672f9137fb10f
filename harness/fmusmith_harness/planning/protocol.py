"""The table that the compiled loop runs, and the numbers that it shares with Python."""

# One row of the table. For a series, REFERENCES is its place. For a step, COUNT is the number of substeps, and SLOT
# is the promise to the FMU that no earlier state will be restored.
CODE, MEMBER, REFERENCES, COUNT, SLOT, EVERY, FUNCTION, INSTANCE = range(8)
COLUMNS = 8

GET_REAL, GET_INTEGER, GET_BOOLEAN, GET_STRING, SET_REAL, SET_INTEGER, SET_BOOLEAN, SET_STRING = range(8)
STEP, LOOK_UP, RECORD = range(8, 11)
ACCESS = ("Real", "Integer", "Boolean", "String")
# What each code up to STEP asks of an instance.
CALLS = (*((action, access) for action in ("get", "set") for access in ACCESS), ("step", ""))

# The header: where the run stands. It outlives a crash, and so names the component.
STEP_INDEX, ROWS, BUSY_MEMBER, OPERATION, STATUS, BAD_SLOT, ROW_PENDING, REQUESTS, CASE = range(9)
HEADER_SIZE = 9

# Reals that wait to be set before the next step. A request's key is its member's number, above its value reference.
MOST_REQUESTS, REFERENCE_BITS = 1024, 32
# Stands for the operation when a request has failed.
REQUEST = -1

# The clock: step k starts at START + k * NUMERATOR / DENOMINATOR, which gives round decimals.
START, NUMERATOR, DENOMINATOR, STOP, STEPS = range(5)

# A series starts with these, followed by its times and its values. The cursor only speeds up the search.
LENGTH, CURSOR, INTERPOLATE, SERIES_HEADER = range(4)

# The loop's own reasons to stop, which follow the statuses of FMI.
NOT_FINITE, TEXT_TOO_LONG = 6, 7
TEXT_SLOTS = 512
