"""Decides, between strides, which switches hold the state on their edges and which let go."""

from fmusmith.stepping.core.memory import Gaps
from fmusmith.stepping.core.modes import Modes
from fmusmith.stepping.core.sliding import CANCELLED, Edges, PerSlider
from fmusmith.stepping.subset import States, count

# How often one slider may start to slide at one instant.
MOST_ENTRIES = 4.0
# On its edge, a switch is at rest if its gap's rate is under this share of the jump between its sides.
AT_REST = 1e-12
# In allowed errors.
FURTHEST_DRIFT = 30.0


class Sticking(Modes):
    has_crossed: Gaps
    entries: PerSlider
    fastest_crossing: PerSlider
    present_edges: Edges
    resting_state: States
    resting_slope: States
    impulse: States

    def choose_modes(self) -> None:
        """Leaves `slope`, `before` and `broken` for the present values."""
        self.look()
        if self.RELATIONS > 0 and (self.is_sliding() or not self.is_far_from_edges(self.before)):
            self.entries[:] = 0.0
            self.is_decided[:] = 0.0
            self.has_crossed[:] = self.crossed_to != 0.0
            self.follow_gaps()
            for slider in range(self.SLIDERS):
                if self.has_crossed[self.RELATION_OF_SLIDER[slider]] and self.comes_to_own_rest(slider):
                    self.look()
                    self.follow_gaps()
            if self.SLIDERS > 0 and (self.moment > 0.0 or self.is_sliding()):
                self.settle_sliders()
            self.leave_undefined_edges()
            self.moment = 0.0
        self.has_run_method = False
        self.slope_known = True

    def leave_undefined_edges(self) -> None:
        """Exactly on its edge, a side may have no value, as in where(n > 0, v / n, 0). The edge's own mode has."""
        numbers = count(self.slope == self.slope)
        if numbers < self.STATES:
            for slider in range(self.SLIDERS):
                if self.slides[slider]:
                    self.set_sliding(slider, 0.0)
            self.is_decided[:] = 0.0
            self.look()
            self.follow_gaps()

    def settle_sliders(self) -> None:
        """Starts or ends the sliding of one switch at a time, lowest first, as in Murty's pivoting method."""
        if self.moment > 0.0:
            self.hold_those_on_edges()
        while True:
            if self.release_one():
                self.look()
                self.follow_gaps()
            elif self.enter_one():
                self.look()
            else:
                break
        if self.is_sliding():
            self.stay_on_edges()
            self.follow_gaps()

    def hold_those_on_edges(self) -> None:
        """A body at rest need not first move by a hair to find that friction holds it."""
        has_tried = False
        for slider in range(self.SLIDERS):
            i = self.RELATION_OF_SLIDER[slider]
            if self.side[i] == 0.0 and not (self.HAS_OWN_EDGE[slider] or self.IS_SECOND_ORDER[slider]):
                has_tried = True
                above = self.rate_in_mode(slider, 1.0, self.x)
                below = self.rate_in_mode(slider, -1.0, self.x)
                if above < 0.0 < below:
                    self.side[i] = 1.0
                    self.start_sliding(slider)
                self.modes[i] = self.side[i]
        if has_tried:
            self.look()
            self.follow_gaps()

    def start_sliding(self, slider: int) -> None:
        self.entries[slider] += 1.0
        self.left_gap[slider] = self.before[self.RELATION_OF_SLIDER[slider]]
        self.left_edge[slider] = self.present_edges[slider]
        self.set_sliding(slider, 1.0)

    def release_one(self) -> bool:
        for slider in range(self.SLIDERS):
            if self.slides[slider] and self.room(slider) < 0.0:
                i = self.RELATION_OF_SLIDER[slider]
                self.set_sliding(slider, 0.0)
                self.is_decided[i] = 1.0
                self.step_off_edge(slider)
                if self.share[slider] > 0.5:
                    self.flip(slider, 1.0)
                    self.is_flipped[0] = 0.0
                    self.side[i] = 1.0 if self.is_bound(i) else -self.side[i]
                # What is left of the drift must not count as a crossing back.
                self.blur[i] = max(self.blur[i], 2.0 * abs(self.true_gap[slider]))
                if self.is_bound(i):
                    self.blur[i - self.MODE_CHANGE[i]] = max(self.blur[i - self.MODE_CHANGE[i]], self.blur[i])
                return True
        return False

    def step_off_edge(self, slider: int) -> None:
        """Moves the state by a hair, so that events and outputs see at once on which side the state leaves."""
        hair = 1e300
        for jump in range(self.FIRST_JUMP[slider], self.FIRST_JUMP[slider + 1]):
            if self.jumps[jump] != 0.0:
                hair = min(hair, CANCELLED * abs(self.x[self.STATE_OF_JUMP[jump]] / self.jumps[jump]) + 1e-150)
        hair = min(hair, 1e-9 * self.length) * (-1.0 if self.share[slider] > 0.5 else 1.0)
        for jump in range(self.FIRST_JUMP[slider], self.FIRST_JUMP[slider + 1]):
            self.x[self.STATE_OF_JUMP[jump]] += hair * self.jumps[jump] if self.attracts[slider] else 0.0
        self.fresh = 0
        self.settled = False

    def enter_one(self) -> bool:
        self.edge_rates(self.time, self.x, self.slope, self.present_edges)
        for slider in range(self.SLIDERS):
            if not self.slides[slider] and self.entries[slider] < MOST_ENTRIES and self.is_driven_over_edge(slider):
                self.start_sliding(slider)
                return True
        return False

    def is_driven_over_edge(self, slider: int) -> bool:
        i = self.RELATION_OF_SLIDER[slider]
        push = -self.side[i] * self.present_edges[self.SLIDERS + slider]
        speed = abs(self.present_edges[slider]) if self.IS_SECOND_ORDER[slider] else push
        if not self.side[i] * self.before[i] <= self.blur[i] + self.moment * speed:
            return False
        # Where another switch on the same edge holds the state already, only rounding is left of the push.
        if not push > (10.0 * CANCELLED * abs(self.edges[self.SLIDERS + slider]) if self.is_sliding() else 0.0):
            return False
        if not self.IS_SECOND_ORDER[slider]:
            return True
        # The state swings about the edge ever faster. It rests once the swings are within the tolerance.
        self.fastest_crossing[slider] = max(self.fastest_crossing[slider], speed)
        is_slow = speed <= max(self.tolerance**0.5 * self.fastest_crossing[slider], push * self.moment)
        return bool(is_slow or speed * speed <= 4.0 * push * self.blur[i])

    def stay_on_edges(self) -> None:
        """Removes the drift off the edges along the jumps, as an impulse would. The last flow must have been at `x`."""
        has_drifted = False
        for slider in range(self.SLIDERS):
            has_drifted = has_drifted or bool(self.attracts[slider] and self.edges[slider] != 0.0)
        if has_drifted:
            for slider in range(self.SLIDERS):
                self.share[slider] = -self.edges[slider] if self.attracts[slider] else 0.0
            self.solve_shares()
            if not self.release_far_off():
                self.add_jumps(self.x)
            self.fresh = 0
            self.look()
        self.left_gap[:] = self.true_gap
        for slider in range(self.SLIDERS):
            self.left_edge[slider] = self.edges[slider]

    def release_far_off(self) -> bool:
        """Where an edge runs almost along the jump, the way back to it is far longer than the drift was."""
        sliding_before = self.sliding_count
        instant = 1e3 * self.moment + CANCELLED * (abs(self.time) + self.length)
        for slider in range(self.SLIDERS):
            for jump in range(self.FIRST_JUMP[slider], self.FIRST_JUMP[slider + 1]):
                i = self.STATE_OF_JUMP[jump]
                way = (abs(self.share[slider]) - instant) * abs(self.jumps[jump])
                is_far = not way <= FURTHEST_DRIFT * (self.allowed[i] + CANCELLED * abs(self.x[i]))
                if is_far and self.slides[slider] and not self.IS_SECOND_ORDER[slider]:
                    self.set_sliding(slider, 0.0)
                    self.slope_known = False
        return self.sliding_count != sliding_before

    def comes_to_own_rest(self, slider: int) -> bool:
        """Equations may say themselves what holds on an edge, as static friction does with `v == 0`.

        If that keeps the state there, this puts it exactly on the edge.
        """
        i = self.RELATION_OF_SLIDER[slider]
        if not self.HAS_OWN_EDGE[slider] or self.IS_SECOND_ORDER[slider] or self.slides[slider] or self.side[i] == 0.0:
            return False
        above = self.rate_in_mode(slider, 1.0, self.x)
        self.impulse[:] = self.resting_slope
        below = self.rate_in_mode(slider, -1.0, self.x)
        self.impulse[:] = self.impulse - self.resting_slope
        reach = self.blur[i] + 2.0 * self.rest_blur[i] + self.moment * max(abs(above), abs(below))
        rests = above != below and bool(abs(self.before[i]) <= reach)
        if rests:
            amount = -self.before[i] / (above - below)
            self.resting_state[:] = self.x + amount * self.impulse
            self.resting_state[:] = self.resting_state * (abs(self.resting_state) > CANCELLED * abs(self.x)) + 0.0
            rests = abs(self.rate_in_mode(slider, 0.0, self.resting_state)) <= AT_REST * abs(above - below)
        if rests:
            self.x[:] = self.resting_state
            self.side[i] = 0.0
            self.rest_blur[i] = AT_REST * abs(above - below) * self.duration()
            self.fresh = 0
        self.modes[i] = self.side[i]
        if not rests and self.is_sliding():
            self.look()
        return rests

    def rate_in_mode(self, slider: int, mode: float, x: States) -> float:
        """The rate of the slider's gap. The derivatives are left in `resting_slope`."""
        self.modes[self.RELATION_OF_SLIDER[slider]] = mode
        self.is_flipped[0] = 1.0
        self.flow(self.time, x, self.resting_slope)
        self.is_flipped[0] = 0.0
        self.edge_rates(self.time, x, self.resting_slope, self.present_edges)
        return float(self.present_edges[self.SLIDERS + slider])
