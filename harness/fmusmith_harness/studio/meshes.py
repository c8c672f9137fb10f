"""Solids of unit size, centred on the origin, and batches of them that are drawn in one call."""

from typing import Any

import numpy as np
import viser
from numpy.typing import ArrayLike, NDArray

from fmusmith_harness.spec.expressions import Block

Color = tuple[int, int, int]
Mesh = tuple[Block, NDArray[np.int64]]


def lathe(outline: ArrayLike, sides: int) -> Mesh:
    """Turns (radius, z) points about z, from the bottom up. A point given twice makes a sharp edge."""
    radii, heights = np.asarray(outline, dtype=float).T[:, :, None]
    angles = (np.arange(sides) + 0.5) * 2 * np.pi / sides
    vertices = np.stack(np.broadcast_arrays(radii * np.cos(angles), radii * np.sin(angles), heights), axis=-1)
    here = np.arange(len(radii) * sides).reshape(-1, sides)
    beside, bands = np.roll(here, -1, axis=1), np.flatnonzero(np.diff(radii[:, 0]) ** 2 + np.diff(heights[:, 0]) ** 2)
    lower = np.stack([here[bands], beside[bands], beside[bands + 1]], axis=-1)[radii[bands, 0] > 0]
    upper = np.stack([here[bands], beside[bands + 1], here[bands + 1]], axis=-1)[radii[bands + 1, 0] > 0]
    return vertices.reshape(-1, 3), np.concatenate([lower, upper]).reshape(-1, 3)


def prism(sides: int, radius: float = 0.5, *, has_bottom: bool = True) -> Mesh:
    vertices, faces = lathe([(radius, -0.5), (radius, -0.5), (radius, 0.5), (radius, 0.5)], sides)
    fan = np.array([(0, corner, corner + 1) for corner in range(1, sides - 1)])
    caps = [fan + 3 * sides, fan[:, ::-1]] if has_bottom else [fan + 3 * sides]
    return vertices, np.concatenate([faces, *caps])


SOLIDS = {
    "box": prism(4, np.sqrt(0.5)),
    "block": prism(4, np.sqrt(0.5), has_bottom=False),
    "cylinder": prism(28),
    "sphere": lathe([(np.sin(angle) / 2, -np.cos(angle) / 2) for angle in np.linspace(0, np.pi, 15)], 28),
}


def joined(meshes: list[Mesh]) -> Mesh:
    starts = np.cumsum([0, *(len(vertices) for vertices, _ in meshes)])
    return np.concatenate([v for v, _ in meshes]), np.concatenate([f + start for (_, f), start in zip(meshes, starts)])


def add_mesh(scene: viser.SceneApi, name: str, mesh: Mesh, color: Color, *, is_flat: bool = False) -> viser.MeshHandle:
    """The triangles of a flat-shaded one may face either way."""
    side: Any = "double" if is_flat else "front"
    return scene.add_mesh_simple(
        name, *mesh, color=color, flat_shading=is_flat, side=side, cast_shadow=False, receive_shadow=False
    )


class Batch:
    """Any number of one solid, each with its own place, turn, size and colour."""

    def __init__(self, scene: viser.SceneApi, name: str, form: str) -> None:
        unturned: Any = np.array([[1.0, 0.0, 0.0, 0.0]])
        self.handle = scene.add_batched_meshes_simple(
            name,
            *SOLIDS[form],
            unturned,
            np.zeros((1, 3)),
            batched_scales=np.zeros((1, 3)),
            batched_colors=np.zeros((1, 3), np.uint8),
            lod="off",
            flat_shading=form in ("box", "block"),
            cast_shadow=False,
            receive_shadow=False,
            visible=False,
        )

    def reshape(self, mesh: Mesh) -> None:
        self.handle.vertices, self.handle.faces = mesh[0].astype(np.float32), mesh[1].astype(np.uint32)

    def place(self, positions: ArrayLike, quaternions: ArrayLike, sizes: ArrayLike, colors: ArrayLike) -> None:
        count = len(np.asarray(positions))
        self.handle.visible = count > 0
        if count:
            self.handle.batched_positions = np.asarray(positions, np.float32)
            self.handle.batched_wxyzs = np.asarray(quaternions, np.float32)
            self.handle.batched_scales = np.asarray(sizes, np.float32)
            # Unlike viser's other colours, these are linear in light.
            linear = 255 * (np.broadcast_to(colors, (count, 3)) / 255) ** 2.2
            self.handle.batched_colors = linear.round().astype(np.uint8)
