"""Describe bodies and joints; get the equations of motion as a model. See docs/multibody.md."""

from fmusmith_models.multibody.bodies import Body, box_inertia, rod_inertia
from fmusmith_models.multibody.frames import Frame, X, Y, Z
from fmusmith_models.multibody.mechanism import JointSettings, Mechanism

# Not in __all__, where a model class would count as one to build.
from fmusmith_models.multibody.model import Multibody as Multibody
from fmusmith_models.multibody.motion import Motion
from fmusmith_models.multibody.scene import Piece, Scene
from fmusmith_models.multibody.shapes import box, cylinder, sphere
from fmusmith_models.multibody.struts import Tube
from fmusmith_models.multibody.surfaces import Plane, Profile

__all__ = [
    "Body",
    "Frame",
    "JointSettings",
    "Mechanism",
    "Motion",
    "Piece",
    "Plane",
    "Profile",
    "Scene",
    "Tube",
    "X",
    "Y",
    "Z",
    "box",
    "box_inertia",
    "cylinder",
    "rod_inertia",
    "sphere",
]
