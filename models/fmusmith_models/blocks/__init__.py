"""The small models that a loop needs around its plant."""

from fmusmith_models.blocks.linear import (
    SampledStateSpace,
    SampledTransferFunction,
    StateSpace,
    TransferFunction,
    from_system,
)
from fmusmith_models.blocks.motor import DcMotor
from fmusmith_models.blocks.path_follower import PathFollower
from fmusmith_models.blocks.pid import Pid
from fmusmith_models.blocks.sensor import Sensor
from fmusmith_models.blocks.sources import Chirp, Constant, Ramp, Sine, Step, TimeTable
from fmusmith_models.blocks.wheel_speed import WheelSpeedControl

__all__ = [
    "Chirp",
    "Constant",
    "DcMotor",
    "PathFollower",
    "Pid",
    "Ramp",
    "SampledStateSpace",
    "SampledTransferFunction",
    "Sensor",
    "Sine",
    "StateSpace",
    "Step",
    "TimeTable",
    "TransferFunction",
    "WheelSpeedControl",
    "from_system",
]
