"""Why a step can fail. A failure's code is the position of its message in the program's list."""

MESSAGES = (
    "",
    "diverges: its value or its derivative is not finite or grows without bound; check the equations and the inputs",
    'the explicit solver stalls because the model is stiff; set solver = "stiff" on the class',
    "the solver stalls on ever shorter strides; look for a switch that flips ever faster and give it hysteresis, "
    "or for a motion far faster than the step and shorten the step",
)
DIVERGED, STIFF, STALLED = 1, 2, 3
# A method of an Algorithm has raised an exception, whose text the back end keeps.
RAISED = -1

# These follow: one for each clock, then one for each event.
FIRST_CLOCK_FAILURE = len(MESSAGES)
IMPOSSIBLE_PERIOD = "{}() cannot be scheduled; give it an offset of 0 or more and a period above 1e-9 of the step"
CHATTER = "the event {}() chatters: it fires ever more often; add hysteresis, or a mode in which the model rests"
