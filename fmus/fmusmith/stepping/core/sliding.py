"""The derivatives while switches hold the state on their edges, as dry friction does at rest.

This is Filippov's solution. A sliding switch spends a share of the time on the other side of its edge: just the
share that keeps the state there. It lets go when that share leaves the range from 0 to 1.
"""

from abc import abstractmethod
from typing import Annotated, TypeAlias

from fmusmith.stepping.core.memory import Gaps, Memory
from fmusmith.stepping.factors import Factors
from fmusmith.stepping.subset import Numbers, States, count

# A slider is a relation whose switch could, by the form of the equations, hold the state on its edge.
PerSlider: TypeAlias = Annotated[Numbers, "SLIDERS"]
# What each slider would hold at zero, and then the rate of each.
Edges: TypeAlias = Annotated[Numbers, "EDGES"]

# A sum that is smaller than this share of its terms is their rounding.
CANCELLED = 1e-13


class Sliding(Memory, Factors):
    modes: Annotated[Numbers, "RELATIONS", "values", "FIRST_MODE"]
    slides: Annotated[Numbers, "SLIDERS", "values", "FIRST_SLIDES"]
    # While this is 1, the switches that read a slider's result are not frozen, since they follow it over its edge.
    is_flipped: Annotated[Numbers, "FLAGS", "values", "FLIPPED_SLOT"]
    # The sign that each gap has in the present modes.
    side: Gaps
    sliding_count: int
    share: PerSlider
    # Whether the two sides of its edge push towards each other at all.
    attracts: PerSlider
    # A sliding relation's gap is replaced by the room that its share has left. This keeps the true one.
    true_gap: PerSlider
    edges: Edges
    flipped_edges: Edges
    jumps: Annotated[Numbers, "JUMPS"]
    flipped_slope: States
    terms: States
    unflipped_gaps: Gaps
    flipped_gaps: Gaps

    @abstractmethod
    def edge_rates(self, time: float, x: States, rates: States, out: Edges) -> None: ...

    def is_sliding(self) -> bool:
        return self.SLIDERS > 0 and self.sliding_count > 0

    def flow(self, time: float, x: States, out: States) -> None:
        self.derivatives(time, x, out)
        if self.is_sliding():
            self.slide(time, x, out)

    def evaluate(self, time: float, x: States, out: States, gaps: Gaps) -> int:
        """The flow and the gaps, and the code of a requirement that fails there."""
        violation = self.checked_derivatives(time, x, out, gaps)
        if self.HAS_GUARDED_ROOTS:
            # Just past its guard, a root is NaN here but 0 in `derivatives`. Anywhere else, a NaN is the model's own.
            numbers = count(out == out)
            if numbers < self.STATES and self.is_past_an_edge(gaps):
                self.derivatives(time, x, out)
        if self.is_sliding():
            self.slide(time, x, out)
            if self.AVERAGED_GAPS > 0:
                self.average_gaps(time, x, gaps)
            for slider in range(self.SLIDERS):
                if self.slides[slider]:
                    i = self.RELATION_OF_SLIDER[slider]
                    self.true_gap[slider] = gaps[i]
                    gaps[i] = self.side[i] * self.room(slider)
        return violation

    def is_past_an_edge(self, gaps: Gaps) -> bool:
        for i in range(self.RELATIONS):
            if self.side[i] * gaps[i] < 0.0 or (self.side[i] == 0.0 and gaps[i] != 0.0):
                return True
        return False

    def room(self, slider: int) -> float:
        """Positive for as long as the slider can hold the state."""
        share = self.share[slider]
        return float(share * (1.0 - share) + CANCELLED) if self.attracts[slider] and abs(share) < 1e150 else -1.0

    def flip(self, slider: int, direction: float) -> None:
        """Takes the switch over its edge with a direction of 1, and back with -1."""
        i = self.RELATION_OF_SLIDER[slider]
        mode = self.modes[self.MODE_OF[i]]
        self.modes[self.MODE_OF[i]] = mode + direction * self.MODE_CHANGE[i] if self.MODE_CHANGE[i] != 0 else -mode
        self.is_flipped[0] = max(direction, 0.0)

    def flip_batch(self, batch: int, direction: float) -> bool:
        found = False
        for slider in range(self.SLIDERS):
            if self.slides[slider] and self.BATCH_OF_SLIDER[slider] == batch:
                self.flip(slider, direction)
                found = True
        return found

    def slide(self, time: float, x: States, out: States) -> None:
        """Finds the shares that stop the edges, and adds that much of each jump to the derivatives in `out`."""
        end = self.FIRST_SLIDER_ROW + self.SLIDERS
        self.edge_rates(time, x, out, self.edges)
        self.clear_rows(self.FIRST_SLIDER_ROW, end)
        for batch in range(self.SLIDER_BATCHES):
            if self.flip_batch(batch, 1.0):
                self.derivatives(time, x, self.flipped_slope)
                self.flip_batch(batch, -1.0)
                self.edge_rates(time, x, self.flipped_slope, self.flipped_edges)
                for slider in range(self.SLIDERS):
                    if self.slides[slider] and self.BATCH_OF_SLIDER[slider] == batch:
                        self.note_jump(slider, out)
        for slider in range(self.SLIDERS):
            self.share[slider] = -self.edges[self.SLIDERS + slider]
            if not (self.slides[slider] and self.attracts[slider]):
                self.leave_out(slider)
        self.decompose(self.FIRST_SLIDER_ROW, end)
        self.solve_shares()
        self.add_jumps(out)

    def note_jump(self, slider: int, unflipped: States) -> None:
        for jump in range(self.FIRST_JUMP[slider], self.FIRST_JUMP[slider + 1]):
            self.jumps[jump] = self.flipped_slope[self.STATE_OF_JUMP[jump]] - unflipped[self.STATE_OF_JUMP[jump]]
        for entry in range(self.FIRST_COUPLING[slider], self.FIRST_COUPLING[slider + 1]):
            rate = self.SLIDERS + self.EDGE_OF_COUPLING[entry]
            if self.slides[self.EDGE_OF_COUPLING[entry]]:
                self.factors[self.CELL_OF_COUPLING[entry]] = self.flipped_edges[rate] - self.edges[rate]
        push = self.side[self.RELATION_OF_SLIDER[slider]] * self.factors[self.CELL_OF_OWN_EDGE[slider]]
        self.attracts[slider] = 1.0 if push > 0.0 else 0.0

    def leave_out(self, slider: int) -> None:
        """Makes it an unknown that changes no other."""
        for entry in range(self.FIRST_COUPLING[slider], self.FIRST_COUPLING[slider + 1]):
            self.factors[self.CELL_OF_COUPLING[entry]] = 0.0
        self.factors[self.CELL_OF_OWN_EDGE[slider]] = 1.0
        self.attracts[slider] = 0.0
        self.share[slider] = 0.0

    def solve_shares(self) -> None:
        """Turns `share` from the changes wanted of the edges into the amounts of the jumps that make them."""
        self.solve(self.FIRST_SLIDER_ROW, self.FIRST_SLIDER_ROW + self.SLIDERS, self.share)
        self.share[:] = self.share * self.attracts

    def add_jumps(self, target: States) -> None:
        self.terms[:] = abs(target)
        for slider in range(self.SLIDERS):
            if self.attracts[slider]:
                for jump in range(self.FIRST_JUMP[slider], self.FIRST_JUMP[slider + 1]):
                    target[self.STATE_OF_JUMP[jump]] += self.share[slider] * self.jumps[jump]
                    self.terms[self.STATE_OF_JUMP[jump]] += abs(self.share[slider] * self.jumps[jump])
        # So that a body at rest has a speed of exactly zero.
        target[:] = target * (abs(target) > CANCELLED * self.terms) + 0.0

    def average_gaps(self, time: float, x: States, gaps: Gaps) -> None:
        self.unflipped_gaps[:] = gaps
        for slider in range(self.SLIDERS):
            if self.attracts[slider]:
                self.flip(slider, 1.0)
                self.checked_derivatives(time, x, self.flipped_slope, self.flipped_gaps)
                self.flip(slider, -1.0)
                for entry in range(self.AVERAGED_GAPS):
                    i = self.AVERAGED_RELATIONS[entry]
                    gaps[i] += self.share[slider] * (self.flipped_gaps[i] - self.unflipped_gaps[i])
