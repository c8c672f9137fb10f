"""The vehicle in 3D. Its footprint, axles and wheel angles are the model's; the rest is decoration."""

import numpy as np
import viser
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from fmusmith_harness.spec.expressions import Block
from fmusmith_harness.studio.meshes import Mesh, add_mesh, joined, lathe, prism
from fmusmith_harness.studio.stage import about_z

PAINT, DARK, METAL, SENSOR = (214, 48, 44), (44, 47, 54), (176, 183, 192), (31, 102, 193)
# As shares of the wheelbase.
WHEEL_RADIUS, LASER_HEIGHT = 0.25, 0.86
# Convex blocks, each by its sections (x, half width, bottom, top): x as a share of the length from the middle, the
# half width as a share of the width, and heights as shares of the wheelbase.
BLOCKS = {
    PAINT: [
        [(0.12, 0.42, 0.50, 0.55), (0.22, 0.49, 0.55, 0.61), (0.40, 0.47, 0.55, 0.60), (0.49, 0.30, 0.50, 0.53)],
        [(-0.50, 0.40, 0.54, 0.57), (-0.42, 0.50, 0.56, 0.62), (-0.22, 0.50, 0.56, 0.62), (-0.12, 0.44, 0.49, 0.54)],
        [(0.00, 0.11, 0.50, 0.68), (0.10, 0.16, 0.50, 0.77), (0.22, 0.16, 0.48, 0.74), (0.48, 0.14, 0.42, 0.56)],
        [(-0.45, 0.15, 0.50, 0.63), (0.05, 0.15, 0.42, 0.61)],
    ],
    DARK: [
        [(-0.42, 0.11, 0.62, 0.69), (-0.36, 0.15, 0.62, 0.72), (-0.10, 0.14, 0.60, 0.70), (0.04, 0.09, 0.60, 0.71)],
        [(-0.38, 0.10, 0.28, 0.50), (-0.15, 0.15, 0.16, 0.50), (0.20, 0.15, 0.16, 0.50), (0.46, 0.10, 0.28, 0.46)],
        [(-0.13, 0.46, 0.20, 0.23), (0.13, 0.46, 0.20, 0.23)],
    ],
    METAL: [
        [(-0.09, 0.19, 0.24, 0.42), (0.10, 0.19, 0.24, 0.45)],
        [(0.46, 0.17, 0.28, 0.40), (0.50, 0.14, 0.30, 0.40)],
    ],
}
TYRE = [
    (0.55, -0.4),
    (0.8, -0.5),
    (0.95, -0.4),
    (1, -0.15),
    (1, 0.15),
    (0.95, 0.4),
    (0.8, 0.5),
    (0.55, 0.4),
    (0.55, -0.4),
]


class QuadBody:
    """Its origin is the middle of the rear axle, on the ground."""

    def __init__(self, scene: viser.SceneApi, name: str, sizes: list[float], mount: float | None) -> None:
        wheelbase, track, length, width = sizes
        self.radius = WHEEL_RADIUS * wheelbase
        self.frame = scene.add_frame(name, show_axes=False)
        for number, (color, blocks) in enumerate(BLOCKS.items()):
            vertices, faces = joined([_block(sections) for sections in blocks])
            shell = vertices * (length, width, wheelbase) + (wheelbase / 2, 0, 0)
            add_mesh(scene, f"{name}/shell {number}", (shell, faces), color, is_flat=True)

        bar = [_rod((0, 0, -0.25), (-0.06, 0, 0.1), 0.04), _rod((-0.06, -0.3, 0.1), (-0.06, 0.3, 0.1), 0.04)]
        vertices, faces = joined(bar)
        self.handlebar = add_mesh(scene, f"{name}/handlebar", (vertices * wheelbase, faces), DARK)
        self.handlebar.position = (wheelbase / 2 + 0.19 * length, 0, 0.74 * wheelbase)
        axles = [
            _rod((x, -track / 2, self.radius), (x, track / 2, self.radius), 0.05 * wheelbase) for x in (0, wheelbase)
        ]
        add_mesh(scene, f"{name}/axles", joined(axles), METAL)
        if mount is not None:
            top = LASER_HEIGHT * wheelbase
            mast = _rod((mount, 0, top / 2), (mount, 0, top), 0.04 * wheelbase)
            head = _rod((mount, 0, top - 0.05 * wheelbase), (mount, 0, top + 0.05 * wheelbase), 0.14 * wheelbase, 16)
            add_mesh(scene, f"{name}/laser", joined([mast, head]), SENSOR)

        breadth = float(np.clip(width - track, 0.4 * self.radius, self.radius))
        scale = np.array([self.radius, self.radius, breadth])
        tyre = lathe(TYRE, 20)
        ends = [(0.58 * np.cos(angle), 0.58 * np.sin(angle), 0.0) for angle in np.arange(3) * np.pi / 3]
        spokes = [_rod((-x, -y, z), (x, y, z), 0.2) for x, y, _ in ends for z in (-0.3, 0.3)]
        hub = joined([*spokes, _rod((0, 0, -0.42), (0, 0, 0.42), 0.4, 12)])
        self.wheels = []
        for corner, x, y in (("front left", 1, 1), ("front right", 1, -1), ("rear left", 0, 1), ("rear right", 0, -1)):
            wheel = add_mesh(scene, f"{name}/{corner}", (tyre[0] * scale, tyre[1]), DARK)
            wheel.position = (x * wheelbase, y * track / 2, self.radius)
            add_mesh(scene, f"{name}/{corner}/hub", (hub[0] * scale, hub[1]), METAL)
            self.wheels.append(wheel)

    def pose(self, pose: Block, steering: Block, rolled: Block) -> None:
        """`steering` is of the two front wheels, and `rolled` the distance that each of the four has come."""
        self.frame.position, self.frame.wxyz = (pose[0], pose[1], 0.0), about_z(pose[2])
        self.handlebar.wxyz = about_z(steering.mean())
        angles = np.column_stack([[*steering, 0, 0], rolled / self.radius, np.full(4, np.pi / 2)])
        for wheel, turn in zip(self.wheels, Rotation.from_euler("ZYX", angles).as_quat(scalar_first=True)):
            wheel.wxyz = turn


def _block(sections: list[tuple[float, float, float, float]]) -> Mesh:
    """With its upper edges bevelled."""
    corners = [
        (x, side * half * inset, z)
        for x, half, bottom, top in sections
        for side in (-1, 1)
        for inset, z in ((1, bottom), (1, (bottom + 2 * top) / 3), (0.8, top))
    ]
    return np.array(corners), ConvexHull(corners).simplices.astype(np.int64)


def _rod(start: tuple[float, float, float], end: tuple[float, float, float], diameter: float, sides: int = 6) -> Mesh:
    vertices, faces = prism(sides)
    span = np.subtract(end, start)
    turn = Rotation.align_vectors(span, [0, 0, 1])[0]
    return turn.apply(vertices * np.array([diameter, diameter, np.linalg.norm(span)])) + start + span / 2, faces
