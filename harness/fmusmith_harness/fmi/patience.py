"""When to stop waiting for FMUs: after a timeout, or once the user has asked for it."""

import math
import time

from fmusmith_harness.fmi.hosts import Lost

# How long a call may take to end by itself once its time is over.
GRACE_SECONDS = 1.0


class Interrupted(Lost):
    """The user asked to stop."""


class TimedOut(Lost):
    """The timeout has passed."""


class Patience:
    """`subject` is what the timeout bounds, such as "run". The clock starts with `renew`."""

    def __init__(self, timeout: float | None, subject: str, grace: float = GRACE_SECONDS) -> None:
        self.timeout, self.subject, self.grace = timeout or math.inf, subject, grace
        self._deadline = self._interrupted_at = math.inf

    @property
    def is_interrupted(self) -> bool:
        return self._interrupted_at < math.inf

    def renew(self) -> None:
        self._deadline = time.monotonic() + self.timeout

    def interrupt(self) -> None:
        """May be called from a signal handler or another thread."""
        self._interrupted_at = min(self._interrupted_at, time.monotonic())

    def forget_interrupt(self) -> None:
        self._interrupted_at = math.inf

    def between_calls(self) -> Lost | None:
        return self._reason(time.monotonic(), is_waiting=False)

    def while_waiting(self) -> Lost | None:
        return self._reason(time.monotonic() - self.grace, is_waiting=True)

    def _reason(self, now: float, *, is_waiting: bool) -> Lost | None:
        if now >= self._interrupted_at:
            return Interrupted("interrupted while it was not answering" if is_waiting else "interrupted")
        if now < self._deadline:
            return None
        cause = f"the {self.subject} is over its timeout of {self.timeout:g} s"
        return TimedOut(f"it hangs, or is slow: {cause}" if is_waiting else cause, "raise timeout if it needs longer")
