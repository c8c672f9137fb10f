"""Declarations that several models share, so that one name means one thing in all of them."""

import math

from fmusmith import Algorithm, Input, Model, Option, Output, Parameter


class Outlined(Model):
    """A rectangle centred between the axles. The sizes are a Honda TRX250's."""

    wheelbase = Parameter(1.13, "m", min=1e-3)
    length = Parameter(1.793, "m", "Of the body, which is centred between the axles", min=1e-3)
    width = Parameter(1.034, "m", "Of the body", min=1e-3)


class Steered(Outlined):
    max_steering = Parameter(math.radians(30), "rad", "Lock of the equivalent central wheel", min=1e-3, max=1.5)


class Scanner(Model):
    """The fan of beams, evenly spaced from the right edge of the aperture to the left one."""

    beams = Option(181)
    aperture = Parameter(math.pi, "rad", "From the first beam to the last", min=1e-3, max=6.2832)
    max_range = Parameter(50.0, "m", "What a beam reads when it hits nothing", min=1e-3)
    mount_offset = Parameter(0.0, "m", "Of the laser, ahead of the rear axle")


class Mapped(Model):
    """The map as parameters, which any FMI tool can set."""

    max_circles = Option(64)
    max_boxes = Option(64)
    border = Parameter([100.0, 100.0], "m", "The field is [0, width] x [0, height]; zero for no border", min=0)
    circles = Parameter(
        0.0, "m", "x, y, radius; a radius of zero is an empty slot", size=(max_circles, 3), columns=("x", "y", "radius")
    )
    boxes = Parameter(
        0.0,
        ("m", "m", "m", "m", "rad"),
        "Centre x, y, length, width [m], angle [rad]; a size of zero is an empty slot",
        size=(max_boxes, 5),
        columns=("x", "y", "length", "width", "angle"),
    )


class Pilot(Algorithm, Steered, Scanner):
    """What a navigator sees and commands."""

    period = Parameter(0.05, "s", min=1e-3)
    goal = Parameter([95.0, 95.0], "m")
    goal_radius = Parameter(1.0, "m", "From the rear axle's midpoint", min=1e-3)
    max_speed = Parameter(5.0, "m/s", min=1e-3)
    max_acceleration = Parameter(3.0, "m/s2", "Also in braking", min=1e-2)

    pose = Input(0.0, "", "Rear axle's midpoint x, y [m] and heading [rad]", size=3)
    speed = Input(0.0, "m/s")
    range = Input(50.0, "m", "From right to left", size=Scanner.beams)

    steering = Output("rad", "Of the equivalent central wheel, positive left")
    acceleration = Output("m/s2")
    arrived = Output("", "True from the moment that the pose is within goal_radius of the goal", type=bool)
