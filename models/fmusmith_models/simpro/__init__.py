"""The SIMPRO driving-simulator platform (León Guerra, UCLV 2011). See docs/simpro.md."""

from fmusmith_models.simpro.computed_torque import ComputedTorque
from fmusmith_models.simpro.cueing import FeltForce, MotionCueing
from fmusmith_models.simpro.cylinder import PneumaticCylinder

# Not in __all__, where a model class would count as one to build.
from fmusmith_models.simpro.design import PlatformDesign as PlatformDesign
from fmusmith_models.simpro.force_control import ForceController, PneumaticDrive
from fmusmith_models.simpro.joint_control import JointController
from fmusmith_models.simpro.kinematics import Kinematics
from fmusmith_models.simpro.observer import ObserverComputedTorque
from fmusmith_models.simpro.platform import SimproPlatform
from fmusmith_models.simpro.reference import TiltReference, Waveform

__all__ = [
    "ComputedTorque",
    "FeltForce",
    "ForceController",
    "JointController",
    "Kinematics",
    "MotionCueing",
    "ObserverComputedTorque",
    "PneumaticCylinder",
    "PneumaticDrive",
    "SimproPlatform",
    "TiltReference",
    "Waveform",
]
