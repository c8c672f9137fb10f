"""The public name of the rover's replay."""

from fmusmith_harness.scenarios.rover.replay import replay

__all__ = ["replay"]
