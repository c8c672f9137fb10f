"""Shapely's view of a map, as an independent judge."""

import numpy as np
import pytest
import shapely
from shapely import affinity


class Shapes:
    @staticmethod
    def box(x, y, length, width, angle):
        centred = shapely.box(-length / 2, -width / 2, length / 2, width / 2)
        return affinity.translate(affinity.rotate(centred, angle, use_radians=True), x, y)

    @classmethod
    def footprint(cls, pose, wheelbase=1.13, length=1.793, width=1.034):
        body = shapely.box((wheelbase - length) / 2, -width / 2, (wheelbase + length) / 2, width / 2)
        return affinity.translate(affinity.rotate(body, pose[2], (0, 0), use_radians=True), *pose[:2])

    @classmethod
    def clearances(cls, field, poses, **body):
        """Exact for circles too, which are taken as points with a radius."""
        bodies = np.array([cls.footprint(pose, **body) for pose in poses])[:, None]
        border = shapely.box(0, 0, *field.border)
        shapes = [shapely.Point(x, y) for x, y, _ in field.circles] + [cls.box(*box) for box in field.boxes]
        radii = [radius for *_, radius in field.circles] + [0] * (len(field.boxes) + 1)
        gaps = (shapely.distance(bodies, [*shapes, border.exterior]) - radii).min(axis=1)
        return np.maximum(gaps, 0) * shapely.intersects(bodies[:, 0], border)


@pytest.fixture
def shapes():
    return Shapes
