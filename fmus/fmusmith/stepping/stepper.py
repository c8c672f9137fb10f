"""Joins the model's core and the solvers into a co-simulation step."""

from fmusmith.stepping.core.sliding import CANCELLED
from fmusmith.stepping.crossings import Crossings
from fmusmith.stepping.refusals import MODEL_FAILED
from fmusmith.stepping.subset import maximum

LARGEST_TURN = 2.0


class Stepper(Crossings):
    def do_step(self, time: float, step: float) -> bool:
        """A step under the rules of FMI."""
        return self.accept_step(time, step) and (self.step(time, step) or self.refuse(MODEL_FAILED, 0.0, 0.0))

    def step(self, start: float, length: float) -> bool:
        self.strides = 0
        if not self.begin_step(start, length):
            return False
        while self.elapsed < length:
            until = self.run_due()
            if self.failure != 0 or not self.integrate(until):
                return False
        self.end_step()
        return True

    def note_start(self) -> None:
        self.aim = 1e300
        self.start_integrator()

    def note_sample(self) -> None:
        self.strides = 0

    def restart(self) -> bool:
        if not self.slope_known:
            self.choose_modes()
            self.jacobian_known = False
        return self.broken == 0 or self.fail(self.broken)

    def limited(self, stride: float) -> float:
        if self.RELATIONS > 0:
            stride = min(stride, self.aim, self.ceiling)
            self.aim = 1e300
        return stride

    def evaluate_trial(self, time: float) -> None:
        self.violation = self.evaluate(time, self.trial, self.end_slope, self.after)

    def has_exact_jacobian(self) -> bool:
        return bool(self.HAS_JACOBIAN and not self.is_sliding())

    def add_known_roughness(self) -> None:
        if self.is_sliding():
            self.roughness[:] = maximum(self.roughness, CANCELLED * self.terms)

    def unseen_error(self) -> float:
        """Above 1 if a sine's angle turns so far in the stride that the stages could all meet the same phase."""
        turn = 0.0
        for i in range(self.RELATIONS, self.GAPS):
            turn = max(turn, abs(self.after[i] - self.before[i]) / LARGEST_TURN)
        return turn * turn * turn * turn * turn

    def accept(self, stride: float, end: float) -> bool:
        if self.RELATIONS > 0 and self.needs_examining(stride):
            return self.examine(stride, end)
        self.keep(stride, end)
        return True

    def note_creep(self) -> None:
        self.forget_leeway()

    def note_kept(self) -> None:
        self.before[:] = self.after
        self.broken = self.violation
        self.fresh = 0
        self.settled = False
        if self.is_sliding():
            self.look()
            self.stay_on_edges()

    def may_go_on(self) -> bool:
        if not self.settle():
            return False
        if self.RELATIONS > 0 and self.moment > 0.0 and not (self.restart() and self.settle()):
            return False
        if self.broken != 0 and self.slope_known:
            return self.fail(self.broken)
        return True
