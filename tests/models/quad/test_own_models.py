"""A map reaches models that are not the quad's own classes."""

import pytest

from fmusmith import Input, InputError, Model, Output, Parameter
from fmusmith_harness import Scenario
from fmusmith_models.quad import Quad, Referee
from fmusmith_models.quad.maps import Map
from support import built

FIELD = Map(start=(5, 6, 0.5), goal=(30, 20), circles=[(5, 12, 1)])


class Seeker(Model):
    goal = Parameter([1.0, 2.0, 3.0], ("mm", "mm", "rad"))
    y = Output("mm")

    def equations(self):
        self.y = self.goal[1]


class Cruiser(Model):
    goal = Parameter([1.0, 2.0], "m/s")
    goal_x = Input(0.0, "m")
    goal_y = Input(0.0, "m")


class Wanderer(Model):
    target = Parameter([1.0, 2.0], "m")
    speed = Input(0.0, "m/s")
    acceleration = Output("m/s2")

    def equations(self):
        self.acceleration = self.target[0] - self.speed


def run(tmp_path, components, field=FIELD, **keys):
    path = field.save(tmp_path / "map.toml")
    return Scenario(stop=0.05, step=0.05, map=path, components=components, **keys).run()


def test_any_goal_that_is_a_place_gets_the_maps_unless_it_is_set_or_driven(tmp_path):
    components = {"own": Seeker, "ready": built(Seeker), "set": {"model": Seeker, "parameters": {"goal[1]": 7}}}
    result = run(tmp_path, components | {"other": Cruiser}, connections={"other.goal_y": "own.y"})
    goals = {name: [result.parameters[f"{name}.goal[{i}]"] for i in (1, 2, 3)] for name in components}
    assert goals == {"own": [30000, 20000, 3], "ready": [30000, 20000, 3], "set": [7, 20000, 3]}
    assert (result.parameters["other.goal[1]"], result.parameters["other.goal_x"]) == (1, 30)


def test_ready_built_fmus_get_the_start_and_the_obstacles(tmp_path, shapes):
    components = {"quad": built(Quad), "referee": built(Referee)}
    result = run(tmp_path, components, connections={"referee.pose": "quad.pose"})
    assert result["quad.pose"][0].tolist() == [5, 6, 0.5]
    assert result["referee.clearance"][0] == pytest.approx(shapes.clearances(FIELD, [FIELD.start])[0])
    with pytest.raises(InputError, match="65 circles, and there is room for 64"):
        run(tmp_path, components, FIELD.replace(circles=[(i + 1, 50, 0.1) for i in range(65)]))


def test_a_run_tells_of_a_navigator_that_the_goal_does_not_reach(tmp_path):
    components = {"quad": built(Quad), "own": Wanderer}
    connections = {"own.speed": "quad.speed", "quad.acceleration": "own.acceleration"}
    note = "own steers quad, but nothing takes the map's goal"
    assert note in str(run(tmp_path, components, connections=connections).notes)
    assert note not in str(run(tmp_path, components | {"planner": Seeker}, connections=connections).notes)
