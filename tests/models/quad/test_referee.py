import numpy as np
import pytest

from fmusmith_models.quad import Referee
from fmusmith_models.quad.maps import Map
from support import Fmu

EMPTY = Map(border=(30, 30), start=(1, 1, 0), goal=(29, 29))


def referee_of(field):
    return Fmu(Referee).start(**{name: value for name, value in field.parameters().items() if "max_" not in name})


def test_clearance_and_contact_are_shapelys_at_random_poses(shapes):
    # From posts that fit under the vehicle, and bars that it can straddle, to blocks that can hold it.
    field = EMPTY.with_random(1, 12, gap=0.5, size=(0.1, 6.0)).with_random(2, 30, gap=0.5, size=(0.05, 0.5))
    poses = np.random.default_rng(0).uniform([-3, -3, -7], [33, 33, 7], (600, 3))
    expected, referee = shapes.clearances(field, poses), referee_of(field)
    assert 150 < np.count_nonzero(expected) < 450
    assert [referee.step(0.05, pose=pose)["clearance"] for pose in poses] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("beside", "least"), [(0.0, 0.0), (1.0, 1.0 - 0.517 - 0.05)])
def test_a_post_passed_between_two_samples_counts(beside, least):
    referee = referee_of(EMPTY.replace(circles=[(15, 15 + beside, 0.05)]))
    referee.step(0.05, pose=(10, 15, 0)).step(0.05, pose=(20, 15, 0))
    assert referee["clearance"] > 4
    assert referee["least_clearance"] == pytest.approx(least)
    assert referee["contact"] == (least == 0)


def test_a_body_shorter_than_its_wheelbase_is_refused():
    referee = Fmu(Referee).start(wheelbase=2.7)
    assert "raise its length" in referee.failure(lambda: referee.step(0.05))
