"""The field in 3D: its obstacles, start and goal, and the quad with its beams, trail and planned path."""

from typing import Any

import numpy as np

from fmusmith_harness.scenarios.quad.studio.body import QuadBody
from fmusmith_harness.scenarios.quad.studio.drafts import map_of
from fmusmith_harness.scenarios.quad.studio.roles import Roles, has
from fmusmith_harness.spec.expressions import Block
from fmusmith_harness.studio.meshes import Batch, prism
from fmusmith_harness.studio.page import Panel
from fmusmith_harness.studio.session import Moment, Session
from fmusmith_harness.studio.stage import GRID, ROOT, TRAIL, Ball, Stage, about_z, polyline, set_segments, thinned
from fmusmith_models.quad.maps import Map

WALL, CIRCLE, BOX, SELECTED = (96, 104, 118), (92, 132, 128), (104, 120, 152), (245, 176, 50)
START, GOAL, BEAM, HIT = (140, 178, 226), (16, 150, 70), (250, 170, 110), (226, 60, 40)
BEAM_CHOICES = ("All", "First and last", "None")
FIELD = (196, 208, 182)
MOST_TRAIL_POINTS = 1500
# More lines than these would merge into one sheet.
MOST_DRAWN_BEAMS = 181
CIRCLE_SIDES = (8, 12, 18, 28)
# "circles", "boxes", "start" or "goal", and an index from 0.
Item = tuple[str, int]


def beam_angles(moment: Moment, laser: str) -> Block:
    count, aperture = len(moment.result.names[f"{laser}.range"]), float(moment.result.parameters[f"{laser}.aperture"])
    return np.linspace(-aperture / 2, aperture / 2, count) if count > 1 else np.zeros(count)


class QuadView(Panel):
    period = 1 / 40

    def __init__(self, session: Session, stage: Stage, roles: Roles) -> None:
        self.session, self.stage, self.roles = session, stage, roles
        self.selected: Item | None = None
        # While something is dragged: the map as it would be, valid or not.
        self.preview: Map | None = None
        self.beams = BEAM_CHOICES[0]
        scene, members = stage.scene, session.setup.plan.members
        self.planner = roles.pilot if roles.pilot and has(members[roles.pilot], "planned_path") else None
        if roles.laser:
            session.drawn.append(f"{roles.laser}.range")
        if self.planner:
            session.drawn.append(f"{self.planner}.planned_path")
        # Without a graphics card, each triangle and each lit pixel counts. Toon shading is the cheapest there is.
        square = np.array([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)]) / 2, np.array([(0, 1, 2), (0, 2, 3)])
        self.ground = scene.add_mesh_simple(
            f"{ROOT}/ground", *square, color=FIELD, material="toon3", cast_shadow=False, receive_shadow=False
        )
        self.hits = scene.add_point_cloud(
            f"{ROOT}/hits", np.zeros((1, 3)), HIT, point_shape="circle", precision="float32", point_shading="flat"
        )
        self.walls = Batch(scene, f"{ROOT}/walls", "block")
        forms = {"circles": "cylinder", "boxes": "block", "start": "cylinder", "goal": "cylinder"}
        self.items = {kind: Batch(scene, f"{ROOT}/{kind}", form) for kind, form in forms.items()}
        self.grid, self.rays = stage.lines("grid", GRID, 1), stage.lines("beams", BEAM, 1)
        self.trail, self.path = stage.lines("trail", TRAIL, 3), stage.lines("planned path", GOAL, 3)
        self._drawn: dict[str, Any] = {}

    @property
    def field(self) -> Map:
        """Without a map file, the parameters give what there is to draw."""
        setup = self.session.setup
        if field := self.preview or map_of(setup):
            return field
        if self._has_changed("plan", setup):
            fields: dict[str, Any] = {"goal": (), "border": (0, 0)} | self.roles.field(setup.plan)
            self._unmapped = Map.model_construct(**fields)
        return self._unmapped

    def refresh(self, moment: Moment | None) -> None:
        setup, roles, field = self.session.setup, self.roles, self.field
        moment = None if self.session.is_stale or self.preview else moment
        sizes = [setup.value(f"{roles.vehicle}.{name}") for name in ("wheelbase", "track", "length", "width")]
        self.wheelbase, self.mount = sizes[0], setup.value(f"{roles.laser}.mount_offset") if roles.laser else None
        self.height = self.wheelbase
        if self._has_changed("body", (sizes, self.mount)):
            self.body = QuadBody(self.stage.scene, f"{ROOT}/quad", sizes, self.mount)
        if self._has_changed("field", (setup, field, self.selected)):
            self._draw_field(field)
        if self._has_changed("ground", (setup, extent := self._extent(field, moment))):
            self._draw_ground(*extent, is_bordered=min(field.border) > 0)
        # A polygon of n sides strays from its circle by 5 r / n², which may be under half a pixel.
        pixel = self.stage.pixel
        sides = next((n for n in CIRCLE_SIDES if 10 * self._largest_radius < pixel * n**2), CIRCLE_SIDES[-1])
        if self._has_changed("sides", sides):
            self.items["circles"].reshape(prism(sides, has_bottom=False))
        place = moment and (id(moment.result), len(moment.rows))
        if self._has_changed("motion", (setup, field.start, place, self.beams, self.stage.follow.value)):
            self._draw_motion(moment, field)

    def _has_changed(self, part: str, state: Any) -> bool:
        known, self._drawn[part] = self._drawn.get(part), state
        return bool(known != state)

    def _draw_field(self, field: Map) -> None:
        setup, height, thin = self.session.setup, self.height, self.wheelbase / 30
        circles, boxes = np.reshape(field.circles, (-1, 3)), np.reshape(field.boxes, (-1, 5))
        self._largest_radius = circles[:, 2].max(initial=0.0)
        reach = setup.value(f"{self.roles.pilot}.goal_radius") if self.roles.pilot else self.wheelbase
        # A pole of a size that can be seen, and dragged, with the whole field in view.
        pole = max(max(field.border) / 250, thin)
        solids = {
            "circles": ([(x, y, height / 2, 2 * r, 2 * r, height, 0) for x, y, r in circles], CIRCLE),
            "boxes": ([(x, y, height / 2, a, b, height, angle) for x, y, a, b, angle in boxes], BOX),
            "start": ([(*field.start[:2], 0, 3 * self.wheelbase, 3 * self.wheelbase, thin, 0)], START),
            "goal": (
                [(*field.goal, 0, 2 * reach, 2 * reach, thin, 0), (*field.goal, 5 * pole, pole, pole, 10 * pole, 0)]
                if field.goal
                else [],
                GOAL,
            ),
        }
        for kind, (listed, color) in solids.items():
            rows = np.reshape(listed, (-1, 7))
            colors = np.tile(color, (len(rows), 1))
            if self.selected and self.selected[0] == kind:
                colors[self.selected[1] : self.selected[1] + 1] = SELECTED
            self.items[kind].place(rows[:, :3], about_z(rows[:, 6]), rows[:, 3:6], colors)

    def _extent(self, field: Map, moment: Moment | None) -> tuple[float, float]:
        """Without a border, the ground doubles until it holds all that there is."""
        if min(field.border) > 0:
            return field.border
        trail = moment.history(f"{self.roles.vehicle}.pose", MOST_TRAIL_POINTS) if moment else np.zeros((1, 3))
        places = [place[:2] for place in (field.start, field.goal, *field.circles, *field.boxes) if place]
        farthest = np.nan_to_num(np.abs(np.vstack([places, trail[:, :2]])), posinf=0).max()
        side = 80 * self.wheelbase * 2 ** np.ceil(np.log2(max(farthest / (36 * self.wheelbase), 1)))
        return side, side

    def _draw_ground(self, width: float, depth: float, *, is_bordered: bool) -> None:
        left, near = (0.0, 0.0) if is_bordered else (-width / 2, -depth / 2)
        span, centre = max(width, depth), np.array([left + width / 2, near + depth / 2, 0.0])
        self.ground.scale = (width, depth, 1.0)
        self.ground.position = centre - (0, 0, self.wheelbase / 20)
        thick, high = span / 300, self.height
        walls = [(width / 2, y, high / 2, width + 2 * thick, thick, high) for y in (-thick / 2, depth + thick / 2)]
        walls += [(x, depth / 2, high / 2, thick, depth, high) for x in (-thick / 2, width + thick / 2)]
        rows = np.reshape(walls if is_bordered else [], (-1, 6))
        self.walls.place(rows[:, :3], about_z(np.zeros(len(rows))), rows[:, 3:], WALL)
        decade = 10.0 ** np.floor(np.log10(span / 12))
        cell = next(decade * step for step in (1, 2, 5, 10) if 12 * decade * step >= span)
        lines = [((x, 0, 0), (x, depth, 0)) for x in np.arange(cell, width, cell)]
        lines += [((0, y, 0), (width, y, 0)) for y in np.arange(cell, depth, cell)]
        set_segments(self.grid, np.reshape(lines, (-1, 2, 3)) + (left, near, 0))
        self.stage.whole = Ball(centre, 0.76 * span)

    def _draw_motion(self, moment: Moment | None, field: Map) -> None:
        vehicle, lift = self.roles.vehicle, self.wheelbase / 15
        if moment is None:
            pose = np.array(field.start)
            self.body.pose(pose, np.full(2, self.session.setup.value(f"{vehicle}.initial_steering")), np.zeros(4))
            for lines in (self.trail, self.path, self.rays, self.hits):
                lines.visible = False
        else:
            pose = moment.value(f"{vehicle}.pose")
            times, speeds = (moment.history(name, MOST_TRAIL_POINTS) for name in ("time", f"{vehicle}.wheel_speed"))
            self.body.pose(pose, moment.value(f"{vehicle}.wheel_steering"), np.diff(times[:, 0]) @ speeds[1:])
            trail = thinned(moment.history(f"{vehicle}.pose", MOST_TRAIL_POINTS)[:, :2], self.wheelbase)
            set_segments(self.trail, polyline(trail, lift))
            planned = moment.value(f"{self.planner}.planned_path") if self.planner else np.empty(0)
            set_segments(self.path, polyline(planned.reshape(-1, 2), lift))
            if self.roles.laser:
                self._draw_beams(self.roles.laser, moment, pose)
        self.stage.track(Ball(np.array([*pose[:2], self.wheelbase / 2]), 3.5 * self.wheelbase))

    def _draw_beams(self, laser: str, moment: Moment, pose: Block) -> None:
        ranges, angles = moment.value(f"{laser}.range"), pose[2] + beam_angles(moment, laser)
        x, y = pose[:2] + (self.mount or 0.0) * np.array([np.cos(pose[2]), np.sin(pose[2])])
        # On the ground, where the fan hides neither the quad nor its path.
        origin = np.array([x, y, self.wheelbase / 30])
        ends = ranges[:, None] * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
        every = 1 + max(len(ends) - 2, 0) // (MOST_DRAWN_BEAMS - 1)
        shown = {"All": np.vstack([ends[:-1:every], ends[-1]]), "First and last": ends[[0, -1]], "None": ends[:0]}[
            self.beams
        ]
        # The page applies points a frame later than positions, so the fan is placed, not drawn in place.
        self.rays.position = origin
        set_segments(self.rays, np.stack([0 * shown, shown], axis=1))
        hits = ends[(ranges < self.session.setup.value(f"{laser}.max_range")) & (self.beams != "None")]
        self.hits.visible = len(hits) > 0
        if len(hits):
            self.hits.points = (origin + hits + (0, 0, self.height)).astype(np.float32)
            self.hits.point_size = self.wheelbase / 18 if self.stage.follow.value else self.stage.whole.radius / 220
