"""Rotation matrices. `a_R_b @ v` takes a vector from the axes of b to those of a."""

from fmusmith.math.arrays import Matrix, Scalar, Vector, array, eye, outer
from fmusmith.math.elementary import atan2, cos, hypot, sin


def rotation_x(angle: Scalar) -> Matrix:
    c, s = cos(angle), sin(angle)
    return array([[1.0, 0.0, 0.0], [0.0, c, -s], [0.0, s, c]])


def rotation_y(angle: Scalar) -> Matrix:
    c, s = cos(angle), sin(angle)
    return array([[c, 0.0, s], [0.0, 1.0, 0.0], [-s, 0.0, c]])


def rotation_z(angle: Scalar) -> Matrix:
    c, s = cos(angle), sin(angle)
    return array([[c, -s, 0.0], [s, c, 0.0], [0.0, 0.0, 1.0]])


def skew(v: Vector) -> Matrix:
    """skew(a) @ b is cross(a, b)."""
    return array([[0.0, -v[2], v[1]], [v[2], 0.0, -v[0]], [-v[1], v[0], 0.0]])


def rotation_about(axis: Vector, angle: Scalar) -> Matrix:
    """About a unit vector."""
    along = outer(axis, axis)
    return along + cos(angle) * (eye(3) - along) + sin(angle) * skew(axis)


def rotation_from_quaternion(q: Vector) -> Matrix:
    """From (w, x, y, z), of any length."""
    turn = skew(q[1:])
    return eye(3) + 2 / (q[0] ** 2 + q[1] ** 2 + q[2] ** 2 + q[3] ** 2) * (q[0] * turn + turn @ turn)


def quaternion_rate(q: Vector, body_rate: Vector) -> Vector:
    """The derivative of (w, x, y, z) for an angular velocity in body axes."""
    w, x, y, z = q[0], q[1], q[2], q[3]
    return 0.5 * array([[-x, -y, -z], [w, -z, y], [z, w, -x], [-y, x, w]]) @ array(body_rate)


def yaw_pitch_roll(rotation: Matrix) -> Vector:
    """The angles of rotation_z(yaw) @ rotation_y(pitch) @ rotation_x(roll)."""
    pitch = atan2(-rotation[2, 0], hypot(rotation[2, 1], rotation[2, 2]))
    return array([atan2(rotation[1, 0], rotation[0, 0]), pitch, atan2(rotation[2, 1], rotation[2, 2])])
