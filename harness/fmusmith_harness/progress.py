"""How long work tells its caller what is going on."""

from collections.abc import Callable

# Is given what is going on, and the share of the work that is done.
Progress = Callable[[str, float], None]
# The shares that mark a build, which comes before the work, and a note that should stay in view.
BUILDING, NOTE = 0.0, -1.0
