"""An Ackermann vehicle with a laser, two navigators and a referee. Map files are in `fmusmith_models.quad.maps`."""

from fmusmith_models.quad.laser import Laser
from fmusmith_models.quad.navigator import Navigator
from fmusmith_models.quad.reactive import ReactiveNavigator
from fmusmith_models.quad.referee import Referee

# Not in __all__, where a model class would count as one to build.
from fmusmith_models.quad.shared import Pilot as Pilot
from fmusmith_models.quad.vehicle import Quad

__all__ = ["Laser", "Navigator", "Quad", "ReactiveNavigator", "Referee"]
