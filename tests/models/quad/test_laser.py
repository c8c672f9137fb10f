import numpy as np
import pytest
import shapely

from fmusmith_models.quad import Laser
from support import Fmu

# Inscribed and circumscribed polygons bound a circle's range from both sides, also for a grazing beam.
SEGMENTS = 128
OUTER = 1 / np.cos(np.pi / (4 * SEGMENTS))


def slots(rows, columns):
    return np.pad(np.reshape(rows, (-1, columns)).astype(float), ((0, 64 - len(rows)), (0, 0)))


def scan(pose, circles=(), boxes=(), backend="native", **parameters):
    laser = Fmu(Laser, backend).start(circles=slots(circles, 3), boxes=slots(boxes, 5), **parameters)
    return laser.step(0.05, pose=pose)["range"]


def shapely_ranges(origin, angles, solids):
    rays = shapely.linestrings([[origin, origin + 50 * np.array([np.cos(a), np.sin(a)])] for a in angles])
    beams, met = shapely.STRtree(solids).query(rays, "intersects")
    ranges = np.full(len(angles), 50.0)
    hits = shapely.intersection(rays[beams], np.array(solids)[met])
    np.minimum.at(ranges, beams, shapely.distance(shapely.Point(origin), hits))
    return ranges


@pytest.mark.parametrize("seed", range(24))
def test_ranges_are_shapelys_on_random_maps(shapes, seed):
    random = np.random.default_rng(seed)
    aperture = [np.pi, 2 * np.pi, 1.5 * np.pi, 0.3][seed % 4]
    circles = random.uniform([-5, -5, 0.05], [65, 45, 3], (20, 3))
    boxes = random.uniform([-5, -5, 0.1, 0.1, -4], [65, 45, 15, 3, 4], (20, 5))
    pose, offset = random.uniform([-5, -5, -10], [65, 45, 10]), random.uniform(-1, 1)
    origin = pose[:2] + offset * np.array([np.cos(pose[2]), np.sin(pose[2])])
    angles = pose[2] + np.linspace(-aperture / 2, aperture / 2, 181)
    straight = [shapely.box(0, 0, 60, 40).exterior, *(shapes.box(*box) for box in boxes)]
    least, most = (
        shapely_ranges(origin, angles, straight + [shapely.Point(x, y).buffer(k * r, SEGMENTS) for x, y, r in circles])
        for k in (OUTER, 1)
    )
    ranges = scan(pose, circles, boxes, border=(60, 40), aperture=aperture, mount_offset=offset)
    assert np.all((least - 1e-9 <= ranges) & (ranges <= most + 1e-9))
    assert np.median(most - least) < 1e-4


@pytest.mark.parametrize("beam", [0, 1, 37, 90, 135, 180])
@pytest.mark.parametrize("aperture", [np.pi, 2 * np.pi])
def test_a_grazing_beam_hits_a_circle_or_a_corner_and_one_a_hair_off_misses(shapes, aperture, beam):
    angle = aperture * (beam / 180 - 0.5)
    along, across = np.array([np.cos(angle), np.sin(angle)]), np.array([-np.sin(angle), np.cos(angle)])
    for side in (1, -1):
        for overlap, expected in ((1e-8, 20.0), (-1e-8, 50.0)):
            centre = 20 * along + side * (0.5 - overlap) * across
            diamond = (*centre, 0.5**0.5, 0.5**0.5, angle + np.pi / 4)
            assert shapely_ranges(np.zeros(2), [angle], [shapes.box(*diamond)]) == pytest.approx(expected)
            for obstacle in ({"circles": [(*centre, 0.5)]}, {"boxes": [diamond]}):
                ranges = scan((0, 0, 0), aperture=aperture, border=0, **obstacle)
                assert ranges[beam] == pytest.approx(expected, abs=1e-3)


def test_beams_into_a_corner_and_along_a_side_stop_there():
    ranges = scan((80, 80, 0), boxes=[(90, 81, 4, 2, 0)])
    assert ranges[[0, 90, 135, 180]] == pytest.approx([50, 8, 20 * 2**0.5, 20])


@pytest.mark.parametrize("obstacle", [{"circles": [(50, 51, 2)]}, {"boxes": [(51, 50, 4, 1, 0.1)]}])
def test_inside_an_obstacle_every_beam_reads_zero(obstacle):
    assert not scan((50, 50, 1), **obstacle).any()


def test_noise_has_the_stated_spread_follows_its_seed_and_spares_misses(backend):
    ring = {"pose": (10, 10, 0), "border": (20, 20), "backend": backend, "max_range": 14.0}
    exact, noisy = scan(**ring), scan(**ring, noise=0.02, seed=3)
    assert np.std((noisy - exact)[exact < 13.9]) == pytest.approx(0.02, rel=0.2)
    assert noisy[45] == exact[45] == 14
    assert np.array_equal(noisy, scan(**ring, noise=0.02, seed=3))
    assert not np.array_equal(noisy, scan(**ring, noise=0.02, seed=4))
