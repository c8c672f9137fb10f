"""The table that the compiled loop runs, and the numbers that it shares with Python."""

# One row of the table. For a step, COUNT is the number of substeps; for a series, REFERENCES is its place.
CODE, MEMBER, REFERENCES, COUNT, SLOT, EVERY, FUNCTION, INSTANCE = range(8)
COLUMNS = 8

GET_REAL, GET_INTEGER, GET_BOOLEAN, GET_STRING, SET_REAL, SET_INTEGER, SET_BOOLEAN, SET_STRING = range(8)
STEP, LOOK_UP, RECORD = range(8, 11)
ACCESS = ("Real", "Integer", "Boolean", "String")
FUNCTIONS = (*(f"fmi2{verb}{kind}" for verb in ("Get", "Set") for kind in ACCESS), "fmi2DoStep")

# The header: where the run stands. It outlives a crash, and so names the component.
STEP_INDEX, ROWS, BUSY_MEMBER, OPERATION, STATUS, BAD_SLOT, ROW_PENDING, CASE = range(8)
HEADER_SIZE = 8

# The clock: step k starts at START + k * NUMERATOR / DENOMINATOR, which gives round decimals.
START, NUMERATOR, DENOMINATOR, STOP, STEPS = range(5)

# A series starts with these, followed by its times and its values.
LENGTH, CURSOR, INTERPOLATE, SERIES_HEADER = range(4)

OK, WARNING, DISCARD, ERROR, FATAL, PENDING, NOT_FINITE, TEXT_TOO_LONG = range(8)
TEXT_SLOTS = 512
