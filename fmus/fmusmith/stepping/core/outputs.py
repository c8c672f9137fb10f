"""Brings the computed variables up to date when they are read."""

from typing import Annotated, TypeAlias

from fmusmith.stepping.constants import DERIVATIVES, HEAVY_OUTPUTS, LIGHT_OUTPUTS
from fmusmith.stepping.core.sticking import Sticking
from fmusmith.stepping.subset import Numbers

Averaged: TypeAlias = Annotated[Numbers, "AVERAGED_SLOTS"]


class Outputs(Sticking):
    computed: Annotated[Numbers, "AVERAGED_SLOTS", "values", "FIRST_COMPUTED"]
    unflipped: Averaged
    average: Averaged

    def refresh(self, group: int) -> None:
        if not self.prepared:
            self.prepared = self.prepare() == 0
        is_averaged = self.is_sliding() and (group & self.AVERAGED_GROUPS) != 0
        if (group == DERIVATIVES or is_averaged) and not self.slope_known:
            self.choose_modes()
        if group == DERIVATIVES:
            self.rates[:] = self.slope
        else:
            self.compute(group)
            if is_averaged and self.is_sliding():
                self.average_outputs(group)
        self.fresh = self.fresh | group

    def average_outputs(self, group: int) -> None:
        """Mixes both sides of each sliding switch by its share, so that friction at rest shows the force it holds."""
        self.unflipped[:] = self.computed
        self.average[:] = self.computed
        for slider in range(self.SLIDERS):
            if self.slides[slider]:
                self.flip(slider, 1.0)
                self.compute(group)
                self.flip(slider, -1.0)
                share = self.share[slider]
                self.average[:] = self.average + share * (self.computed - self.unflipped)
        self.computed[:] = self.average

    def refresh_averaged(self) -> None:
        """While a switch slides, methods and conditions read such variables from their slots."""
        if self.is_sliding() and not self.slope_known and self.moment == 0.0:
            self.choose_modes()
        if self.is_sliding() and self.AVERAGED_GROUPS & LIGHT_OUTPUTS:
            self.refresh(LIGHT_OUTPUTS)
        if self.is_sliding() and self.AVERAGED_GROUPS & HEAVY_OUTPUTS:
            self.refresh(HEAVY_OUTPUTS)
