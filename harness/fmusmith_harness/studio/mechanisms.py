"""Draws any mechanism from its own description: its bodies, joints, struts, wheels and ground."""

import itertools
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from fmusmith_harness.spec.expressions import Block
from fmusmith_harness.studio.drawings import Drawing
from fmusmith_harness.studio.meshes import SOLIDS, Batch, Color, add_mesh, joined
from fmusmith_harness.studio.page import Panel, assign
from fmusmith_harness.studio.session import Moment, Session
from fmusmith_harness.studio.setups import Setup
from fmusmith_harness.studio.stage import GRID, GROUND, ROOT, TRAIL, Ball, Stage, polyline, set_segments, thinned
from fmusmith_models.multibody import Piece

BODIES = ((78, 132, 200), (140, 150, 166), (226, 130, 36), (46, 156, 100), (150, 104, 196), (206, 74, 78))
JOINT, BARREL, ROD, TYRE, SPOKE = (236, 178, 50), (226, 130, 36), (205, 210, 218), (44, 47, 54), (205, 210, 218)
SHADE, BANK = (150, 158, 150), (182, 194, 176)
CORNERS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
MOST_GRID_LINES, GRID_PARTS = 80, 12
# Where the camera stands. What has no floor is mostly a linkage in the plane of x and z, and then x runs to the right.
CORNER_ON, FACE_ON = (-1.0, 0.7, 0.3), (-0.3, -1.0, 0.25)


class Solid(NamedTuple):
    form: str
    position: Block
    rotation: Block
    size: Block
    color: Color

    @classmethod
    def of(cls, piece: Piece, color: Color) -> "Solid":
        return cls(piece.form, piece.position[-1], piece.rotation[-1], np.abs(piece.size[-1]), color)

    @property
    def corners(self) -> Block:
        return self.placed(CORNERS)

    def placed(self, points: Block) -> Block:
        return np.asarray(self.position + (points * self.size) @ self.rotation.T)


class MechanismView(Panel):
    period = 1 / 40

    def __init__(self, session: Session, stage: Stage, drawings: list[Drawing], *, is_alone: bool) -> None:
        """Beside another view, it leaves the camera to that one."""
        self.session, self.stage, self.drawings, self.is_alone = session, stage, drawings, is_alone
        session.drawn += [signal for drawing in drawings for signal in drawing.recorded]
        self.batches = {
            form: Batch(stage.scene, f"{ROOT}/mechanism {form}", form) for form in ("box", "cylinder", "sphere")
        }
        self.terrain = Batch(stage.scene, f"{ROOT}/terrain", "box")
        self.shadow = add_mesh(stage.scene, f"{ROOT}/shadow", SOLIDS["box"], SHADE, is_flat=True)
        self.shadow.visible = False
        self.grid, self.trail = stage.lines("terrain grid", GRID, 1), stage.lines("mechanism trail", TRAIL, 3)
        self._started: Setup | None = None
        self._shown: object = None
        self._radius = 0.0
        self._floor: list[Solid] = []
        self._pivots: list[Block] = []

    def refresh(self, moment: Moment | None) -> None:
        setup, moment = self.session.setup, None if self.session.is_stale else moment
        shown, self._shown = self._shown, (setup, moment and (id(moment.result), len(moment.rows)))
        if shown == self._shown:
            return
        if moment is None and self._started is not setup:
            self._started, self._starts = setup, [drawing.at_start(setup) for drawing in self.drawings]
            self._radius = 0.0
        moments = [moment] * len(self.drawings) if moment else self._starts
        pairs = [(drawing, at) for drawing, at in zip(self.drawings, moments) if at]
        mechanisms = [drawing.pieces(setup, at) for drawing, at in pairs]
        solids = [solid for pieces in mechanisms for solid in _solids(pieces) if np.isfinite(solid.corners).all()]
        if not solids:
            return
        for form, batch in self.batches.items():
            # The page applies a batch a frame later than its position, which would make a followed robot shake.
            batch.handle.position = origin = solids[0].position
            _place(batch, [solid._replace(position=solid.position - origin) for solid in solids if solid.form == form])
        corners = np.concatenate([solid.corners for solid in solids])
        is_first = shown is None
        if not self._radius:
            self._radius = 1.2 * Ball.around(corners).radius
            nudged = [piece for drawing, at in pairs for piece in drawing.pieces(setup, at, nudge=0.1)]
            fixed = _unmoved([piece for pieces in mechanisms for piece in pieces], nudged)
            self._floor = _floor(fixed, corners)
            self._pivots = [piece.position[-1] for piece in fixed if piece.role == "joint"]
        ground = self._draw_surroundings(mechanisms, corners, is_first=is_first)
        self.shadow.visible = bool(ground)
        if ground:
            self._draw_shadow(solids, ground)

    def _draw_shadow(self, solids: list[Solid], slabs: list[Solid]) -> None:
        """Each vertex drops onto the slab under it. viser's own shadows are slow, and too coarse for a small robot."""
        points, faces = joined([(solid.placed(SOLIDS[solid.form][0]), SOLIDS[solid.form][1]) for solid in solids])
        local = [(points - slab.position) @ slab.rotation for slab in slabs]
        nearest = np.argmin([np.abs(inside[:, 0]) - slab.size[0] / 2 for inside, slab in zip(local, slabs)], axis=0)
        for number, (inside, slab) in enumerate(zip(local, slabs)):
            inside[:, 2] = slab.size[2] / 2 + self._radius / 150
            points[nearest == number] = slab.position + inside[nearest == number] @ slab.rotation.T
        self.shadow.position = solids[0].position
        self.shadow.vertices = (points - solids[0].position).astype(np.float32)
        self.shadow.faces = faces.astype(np.uint32)

    def _draw_surroundings(self, mechanisms: list[list[Piece]], corners: Block, *, is_first: bool) -> list[Solid]:
        slabs, trails, radius, subject = [], [], self._radius, Ball.around(corners)
        for pieces in mechanisms:
            tints = itertools.cycle((GROUND, BANK))
            if ground := [Solid.of(piece, next(tints)) for piece in pieces if piece.role == "ground"]:
                trails.append(trail := np.nan_to_num(pieces[0].position))
                slabs += ground if len(ground) > 1 else [_widened(ground[0], trail, 4 * radius)]
                subject = Ball(trail[-1], 1.5 * radius)
        _place(self.terrain, slabs or self._floor)
        lines = [_grid(slab, 10.0 ** round(float(np.log10(radius / 2)))) for slab in slabs]
        set_segments(self.grid, np.concatenate(lines) if lines else ())
        set_segments(
            self.trail, np.concatenate([polyline(thinned(trail, radius / 2)) for trail in trails]) if trails else ()
        )
        if self.is_alone:
            if is_first:
                self.stage.side = self.stage.side if slabs else np.array(CORNER_ON if self._floor else FACE_ON)
                self.stage.close_side = np.array([-0.5, -1.0, 0.33])
                assign(self.stage.follow, bool(slabs))
            whole = Ball.around(np.concatenate([corners, *trails]))
            if self._pivots and not (slabs or self._floor):
                # Seen about its fixed joints, an arm or a pendulum stays in view as it swings.
                centre = Ball.around(self._pivots).centre
                whole = Ball(centre, float(np.linalg.norm(corners - centre, axis=1).max()))
            self.stage.whole = Ball(whole.centre, max(1.15 * whole.radius, 3 * radius if slabs else radius))
            self.stage.track(subject)
        return slabs or self._floor


def _solids(pieces: list[Piece]) -> list[Solid]:
    bodies = list(dict.fromkeys(piece.name for piece in pieces if piece.role == "body"))
    wheels, tubes = {piece.name for piece in pieces if piece.role == "disc"}, itertools.cycle((BARREL, ROD))
    solids = []
    for piece in pieces:
        if piece.role == "body":
            color = SPOKE if piece.name in wheels else BODIES[bodies.index(piece.name) % len(BODIES)]
            solids.append(Solid.of(piece, color))
        elif piece.role == "disc":
            # A plain disc would look the same at every angle.
            solids.append(disc := Solid.of(piece, TYRE))
            solids += [
                Solid("box", disc.position, disc.rotation, disc.size * s, SPOKE)
                for s in ((0.8, 0.1, 1.15), (0.1, 0.8, 1.15))
            ]
        elif piece.role != "ground":
            solids.append(Solid.of(piece, JOINT if piece.role == "joint" else next(tubes)))
    return solids


def _place(batch: Batch, solids: list[Solid]) -> None:
    _, positions, rotations, sizes, colors = zip(*solids) if solids else [()] * 5
    turns = Rotation.from_matrix(np.array(rotations)).as_quat(scalar_first=True) if solids else ()
    batch.place(positions, turns, sizes, colors)


def _unmoved(pieces: list[Piece], nudged: list[Piece]) -> list[Piece]:
    return [
        piece
        for piece, other in zip(pieces, nudged)
        if np.allclose(piece.position, other.position) and np.allclose(piece.rotation, other.rotation)
    ]


def _floor(fixed: list[Piece], corners: Block) -> list[Solid]:
    """Only under something that stands: a pendulum would swing through it."""
    bases = [Solid.of(piece, GROUND).corners for piece in fixed if piece.role == "body"]
    centre, radius = Ball.around(corners)
    if not bases or (lowest := np.min(bases, axis=(0, 1))[2]) > corners[:, 2].min() + radius / 20:
        return []
    position = np.array([*centre[:2], lowest - radius / 50])
    return [Solid("box", position, np.eye(3), radius * np.array([1.15, 1.15, 0.04]), GROUND)]


def _widened(slab: Solid, trail: Block, margin: float) -> Solid:
    """A plane has no end, so its slab grows with the way that has been driven."""
    local = (trail - slab.position) @ slab.rotation
    low, high = margin * (np.floor(local.min(0) / margin) - 1), margin * (np.ceil(local.max(0) / margin) + 1)
    middle = np.array([*(low + high)[:2] / 2, 0.0])
    return slab._replace(
        position=slab.position + slab.rotation @ middle, size=np.array([*(high - low)[:2], slab.size[2]])
    )


def _grid(slab: Solid, cell: float) -> Block:
    """Just above the top, at round distances from the world's origin, so that it stays put as the slab grows."""
    cell *= 10.0 ** max(np.ceil(np.log10(slab.size.max() / cell / MOST_GRID_LINES)), 0)
    middle = slab.position @ slab.rotation
    (left, near, _), (right, far, top) = middle - slab.size / 2, middle + slab.size / 2 + (0, 0, slab.size[2] / 20)
    lines = [((x, near, top), (x, far, top)) for x in np.arange(np.ceil(left / cell) * cell, right, cell)]
    lines += [((left, y, top), (right, y, top)) for y in np.arange(np.ceil(near / cell) * cell, far, cell)]
    # A long line that passes behind the camera would be drawn at the wrong depth.
    ends = np.reshape(lines, (-1, 2, 3)) @ slab.rotation.T
    marks = np.linspace(ends[:, 0], ends[:, 1], GRID_PARTS + 1)
    return np.stack([marks[:-1], marks[1:]], axis=2).reshape(-1, 2, 3)
