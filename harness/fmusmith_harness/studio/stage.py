"""The 3D view's light and camera. Everything is drawn under ROOT, which moves when the view follows a robot."""

from typing import NamedTuple

import numpy as np
import viser
from numpy.typing import ArrayLike

from fmusmith_harness.spec.expressions import Block
from fmusmith_harness.studio.meshes import Color
from fmusmith_harness.studio.page import Page, assign

ROOT = "/world"
GROUND, GRID, TRAIL = (214, 220, 208), (178, 186, 176), (31, 102, 193)
FIELD_OF_VIEW = np.radians(35)
ZOOM = 1.5
# Straight down, a camera would have no way to tell which way is up.
ABOVE = np.array([0.0, -0.01, 1.0])


class Ball(NamedTuple):
    centre: Block
    radius: float

    @classmethod
    def around(cls, points: ArrayLike) -> "Ball":
        low, high = np.min(points, axis=0), np.max(points, axis=0)
        return cls((low + high) / 2, max(float(np.linalg.norm(high - low)) / 2, 1e-6))


class Stage:
    """A view says what there is (`whole`), where its robot is (`subject`), and from which `side` to see it all."""

    def __init__(self, page: Page) -> None:
        self.page, self.scene = page, page.server.scene
        self.root = self.scene.add_frame(ROOT, show_axes=False)
        self.whole = self.subject = Ball(np.zeros(3), 1.0)
        self.side, self.close_side = np.array([0.0, -0.75, 0.9]), np.array([-0.45, -1.0, 0.5])
        # Two plain lights are far cheaper to draw than viser's environment map, which counts without a GPU.
        self.scene.configure_environment_map(None)
        self.scene.configure_default_lights(enabled=False, cast_shadow=False)
        self.scene.add_light_ambient("/sky", intensity=1.5)
        self.scene.add_light_directional("/sun", intensity=2.3, position=(-0.7, -0.3, 1.0))
        views = {"Fit": self.fit, "Top": lambda: self.fit(ABOVE)}
        page.buttons("View", views | {"+": lambda: self._zoom(1 / ZOOM), "−": lambda: self._zoom(ZOOM)})
        self.follow = page.gui.add_checkbox("Follow", False)
        self.follow.on_update(page.later(lambda _: self.aim()))

    def track(self, subject: Ball) -> None:
        """The world moves rather than the camera, which so stays in the user's hands."""
        self.subject = subject
        self.root.position = -subject.centre if self.follow.value else np.zeros(3)

    def fit(self, side: Block | None = None) -> None:
        assign(self.follow, False)
        self.aim(side)

    def aim(self, side: Block | None = None) -> None:
        self.track(self.subject)
        ball, usual = (self.subject, self.close_side) if self.follow.value else (self.whole, self.side)
        side = usual if side is None else side
        target, server = ball.centre + self.root.position, self.page.server
        cameras: list[viser.CameraHandle | viser.InitialCameraConfig] = [server.initial_camera]
        for camera in cameras + [client.camera for client in server.get_clients().values()]:
            narrowness = min(getattr(camera, "aspect", 1.0), 1.0)
            distance = ball.radius / np.tan(FIELD_OF_VIEW / 2) / narrowness
            camera.fov, camera.near = FIELD_OF_VIEW, self.subject.radius / 10
            camera.far = 100 * max(self.whole.radius, self.subject.radius)
            camera.position = target + distance * side / np.linalg.norm(side)
            camera.look_at = target

    @property
    def pixel(self) -> float:
        """The least length on the ground that a pixel of any page covers."""
        cameras = [client.camera for client in self.page.server.get_clients().values()]
        heights = [abs(c.position[2] - self.root.position[2]) / max(c.image_height, 1) for c in cameras]
        return float(2 * np.tan(FIELD_OF_VIEW / 2) * min(heights, default=np.inf))

    def on_level(self, origin: ArrayLike, direction: ArrayLike, height: float) -> Block | None:
        """The x and y at which a ray from the camera comes down to a height."""
        start, way = np.asarray(origin) - self.root.position, np.asarray(direction)
        return (start + way * (height - start[2]) / way[2])[:2] if way[2] * (height - start[2]) > 0 else None

    def _zoom(self, factor: float) -> None:
        for client in self.page.server.get_clients().values():
            target = client.camera.look_at.copy()
            client.camera.position = target + factor * (client.camera.position - target)
            client.camera.look_at = target

    def lines(self, name: str, color: Color, pixels: float) -> viser.LineSegmentsHandle:
        nothing = np.zeros((1, 2, 3))
        return self.scene.add_line_segments(
            f"{ROOT}/{name}", nothing, color, thickness=pixels, thickness_units="screen"
        )


def set_segments(lines: viser.LineSegmentsHandle, segments: ArrayLike) -> None:
    points = np.asarray(segments, np.float32)
    lines.visible = len(points) > 0
    if len(points):
        lines.points = points


def polyline(points: Block, height: float = 0.0) -> Block:
    """The segments through points in space, or through x, y at a height."""
    points = points if points.shape[1] == 3 else np.column_stack([points, np.full(len(points), height)])
    return np.stack([points[:-1], points[1:]], axis=1)


def thinned(points: Block, size: float) -> Block:
    """The points of a trail that keep it within a fiftieth of a robot's size. Each segment is dear to draw."""
    points = points.compress(np.append(True, np.diff(points, axis=0).any(axis=1)), axis=0)
    if len(points) < 3:
        return points
    steps = np.diff(points, axis=0) / size
    lengths = np.linalg.norm(steps, axis=1)
    turns = np.linalg.norm(np.diff(steps / np.maximum(lengths, 1e-100)[:, None], axis=0), axis=1)
    # A chord strays from its arc by an eighth of its length times the turn. Cusps and long straights get points too.
    needs = np.sqrt(120 * turns * lengths[1:] / 8) + 2 * turns + lengths[1:] / 8
    return points.compress(np.r_[True, np.diff(np.cumsum(needs) // 1, prepend=0) > 0, True], axis=0)


def about_z(angles: ArrayLike) -> Block:
    """As quaternions, w first."""
    half = np.asarray(angles, dtype=float) / 2
    return np.stack([np.cos(half), 0 * half, 0 * half, np.sin(half)], axis=-1)
