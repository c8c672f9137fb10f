"""Keeps the mode of each switch on the side of its edge that the state is on."""

from abc import abstractmethod

from fmusmith.stepping.core.memory import Gaps
from fmusmith.stepping.core.sliding import PerSlider, Sliding
from fmusmith.stepping.subset import States, count

# The argument of a steep function counts as past its middle only from this far on.
STEEP_WIDTH = 2.0


class Modes(Sliding):
    # The gaps at `x`, and how much of each is rounding.
    before: Gaps
    blur: Gaps
    # Where a stride has just crossed an edge: the gap that it would have gone on to. Rounding cannot undo that.
    crossed_to: Gaps
    # Set for a switch that is still on its edge, but has just been given a side.
    is_decided: Gaps
    # A method may have put the state exactly on the edge that it had crossed.
    has_run_method: bool
    # How far rounding may carry the gap of a switch that rests on its edge by the equations' own word.
    rest_blur: Gaps
    is_sliding_relation: Gaps
    # While each gap stays within its leeway of the value last examined, it is far from its edge.
    examined: Gaps
    leeway: Gaps
    present_cells: Gaps
    # The code of a requirement that fails at `x`.
    broken: int
    # Above zero after a crossing: the time within which a switch must cross back to count as held on its edge.
    moment: float
    left_gap: PerSlider
    left_edge: PerSlider

    @abstractmethod
    def cells(self, time: float, x: States, out: Gaps) -> None:
        """Gives, at the place of its mode, the cell that each argument is in."""

    def start_modes(self) -> None:
        self.sliding_count = 0
        self.moment = 1e-300
        self.is_sliding_relation[:] = 0.0
        self.leeway[:] = 1e300
        self.crossed_to[:] = 0.0
        self.rest_blur[:] = 0.0
        self.forget_leeway()
        for i in range(self.RELATIONS):
            self.side[i] = 1.0 if i >= self.FIRST_BOUND else 0.0
            self.blur[i] = STEEP_WIDTH if i >= self.FIRST_STEEP else 0.0

    def forget_leeway(self) -> None:
        for i in range(self.RELATIONS):
            self.leeway[i] = -1.0

    def is_far_from_edges(self, gaps: Gaps) -> bool:
        far = count(abs(gaps - self.examined) <= self.leeway)
        return far == self.GAPS

    def look(self) -> None:
        self.broken = self.evaluate(self.time, self.x, self.slope, self.before)

    def blur_of(self, i: int) -> float:
        if self.is_sliding_relation[i]:
            return 0.0
        return float(max(self.blur[i], self.rest_blur[i]) if self.side[i] == 0.0 else self.blur[i])

    def sign_of(self, gap: float) -> float:
        return 1.0 if gap > 0.0 else -1.0 if gap < 0.0 else gap

    def is_wrong(self, i: int, gap: float, blur: float) -> bool:
        """Whether the gap contradicts the relation's side by more than the blur."""
        if gap != gap or self.side[i] != self.side[i]:
            return bool((gap == gap) != (self.side[i] == self.side[i])) and not self.is_bound(i)
        return bool(self.side[i] * gap < -blur or (self.side[i] == 0.0 and abs(gap) > blur))

    def is_bound(self, i: int) -> bool:
        return self.FIRST_BOUND <= i < self.FIRST_STEEP

    def follow_gaps(self) -> None:
        """A new mode changes the gaps of the switches around it, so this goes on until none changes."""
        for _ in range(2 * self.NESTING + 2):
            if self.is_sliding():
                self.release_displaced()
            changed = False
            knows_cells = False
            for i in range(self.RELATIONS):
                gap = self.before[i]
                blur = self.blur_of(i) if i < self.FIRST_STEEP else 0.0
                has_crossed = self.crossed_to[i] != 0.0
                if has_crossed:
                    gap = self.crossed_to[i]
                    blur = 0.0
                    self.crossed_to[i] = 0.0
                    self.is_decided[i] = 0.0 if self.has_run_method else 1.0
                is_on_edge = gap == 0.0 and not self.is_decided[i]
                if self.is_sliding_relation[i] or not (is_on_edge or self.is_wrong(i, gap, blur)):
                    continue
                if not self.is_bound(i):
                    mode = self.sign_of(gap)
                    self.side[i] = mode
                else:
                    if not knows_cells:
                        self.cells(self.time, self.x, self.present_cells)
                        knows_cells = True
                    mode = self.present_cells[self.MODE_OF[i]]
                    if mode == self.modes[self.MODE_OF[i]] and has_crossed:
                        mode += self.MODE_CHANGE[i]
                if i < self.FIRST_STEEP and mode != self.modes[self.MODE_OF[i]]:
                    self.modes[self.MODE_OF[i]] = mode
                    changed = True
            if not changed:
                break
            self.forget_leeway()
            self.look()

    def set_sliding(self, slider: int, slides: float) -> None:
        self.slides[slider] = slides
        self.is_sliding_relation[self.RELATION_OF_SLIDER[slider]] = slides
        self.sliding_count += 1 if slides else -1
        self.forget_leeway()

    def release_displaced(self) -> None:
        """An input, an event or another switch may have taken the state off an edge."""
        sliding_before = self.sliding_count
        for slider in range(self.SLIDERS):
            shift = abs(self.true_gap[slider] - self.left_gap[slider])
            shift = max(shift, abs(self.edges[slider] - self.left_edge[slider]))
            if self.slides[slider] and not shift <= self.blur[self.RELATION_OF_SLIDER[slider]]:
                self.set_sliding(slider, 0.0)
        if self.sliding_count != sliding_before:
            self.look()
