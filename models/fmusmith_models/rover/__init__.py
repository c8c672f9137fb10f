"""A three-wheeled rover in 3D (González González, Sevilla 2018). See docs/rover.md."""

from fmusmith_models.rover.base import Terrain
from fmusmith_models.rover.models import Rover, RoverInverse

__all__ = ["Rover", "RoverInverse", "Terrain"]
