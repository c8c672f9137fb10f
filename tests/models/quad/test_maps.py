import itertools

import pytest
import shapely
from typer.testing import CliRunner

from fmusmith import InputError
from fmusmith_harness.cli import app
from fmusmith_models.quad.maps import Map, random_field

ENDS = "start = [5, 5, 0]\ngoal = [90, 90]\n"


def loaded(folder, text, table=""):
    (folder / "obstacles.csv").write_text(table)
    (folder / "map.toml").write_text(text)
    return Map.load(folder / "map.toml")


@pytest.mark.parametrize("seed", range(3))
def test_a_random_field_keeps_its_gaps(shapes, seed):
    field = random_field(seed)
    assert len(field.circles) + len(field.boxes) == 45
    obstacles = [(shapely.Point(x, y), r) for x, y, r in field.circles] + [(shapes.box(*b), 0) for b in field.boxes]
    others = [shapely.Point(field.start[:2]), shapely.Point(field.goal), shapely.box(0, 0, 100, 100).exterior]
    pairs = [*itertools.combinations(obstacles, 2), *itertools.product(obstacles, [(other, 0) for other in others])]
    assert min(a.distance(b) - r - s for (a, r), (b, s) in pairs) >= 4


def test_a_seed_gives_one_field_which_survives_its_file(tmp_path):
    assert CliRunner().invoke(app, ["map", "--seed", "7", "-o", str(tmp_path / "seven.toml")]).exit_code == 0
    assert Map.load(tmp_path / "seven.toml") == random_field(7) != random_field(8)


@pytest.mark.parametrize(
    "table",
    [
        "x,y,radius,length,width,angle\n10,20,1.5,0,0,0\n30,40,0,4,2,0.5\n",
        "\ufeffSurvey\n\nAngle;Y;X;Radius;Width;Length\n0;20;10;1,5;0;0\n;;;;;\n0,5;40;30;0;2;4\n",
    ],
)
def test_a_table_adds_circles_and_boxes(tmp_path, table):
    field = loaded(tmp_path, ENDS + 'circles = [[50, 50, 1]]\ntable = {file = "obstacles.csv", shift = [1, 2]}', table)
    assert (field.circles, field.boxes) == (((50, 50, 1), (11, 22, 1.5)), ((31, 42, 4, 2, 0.5),))


@pytest.mark.parametrize(
    ("text", "table", "message"),
    [
        (ENDS + "circles = [[5, 6, 2]]", "", r"start \(5, 5\) is inside an obstacle, circles\[1\]"),
        (ENDS + "boxes = [[1, 1, 1, 1, 0], [87, 87, 10, 1, 0.785]]", "", r"goal .* inside an obstacle, boxes\[2\]"),
        (ENDS + "border = [50, 50]", "", "goal .* not inside the field"),
        (ENDS + "circle = []", "", 'did you mean "circles"'),
        (ENDS + "circles = [[20, 20, -1]]", "", r"circles\[1\]\[3\] must be greater than 0"),
        (ENDS + "circles = [[20, nan, 1]]", "", "finite"),
        (ENDS + "boxes = [[20, 20, 1, 1]]", "", r"is missing; write boxes = \[\[x, y, length, width, angle"),
        ("start = [5, 5, 0]", "", "goal is missing"),
        ("start = 5, 5", "", "not a TOML file.*line 1"),
        (ENDS + "random = {seed = 1, count = 3, gap = 60}", "", "only 0 of 3 random obstacles fit"),
        (ENDS + "table.file = 'none.csv'", "", "none.csv: No such file"),
        (ENDS + "table.file = 'obstacles.csv'", "x,y,radius\n5,5,1\n", "start .* inside an obstacle"),
        (ENDS + "table.file = 'obstacles.csv'", "x,y,radius\n9,9,1\n20,20,0\n", "csv:3: give either a positive radius"),
        (ENDS + "table.file = 'obstacles.csv'", "x,y,radius\nn/a,9,1\n20,20,1\n", 'csv:2: .*"n/a" is not a number'),
        (ENDS + "table.file = 'obstacles.csv'", "x,y,length,width,yaw\n20,20,2,1,1\n", 'rename "yaw"'),
    ],
)
def test_a_bad_map_is_refused_with_the_place_and_the_cause(tmp_path, text, table, message):
    with pytest.raises(InputError, match=f"map.toml: .*{message}"):
        loaded(tmp_path, text, table)


def test_the_laser_is_sized_for_any_map():
    settings = Map(start=(1, 1, 0), goal=(2, 2), circles=[(50, 50, 1)] * 65).parameters()
    assert (settings["max_circles"], settings["max_boxes"]) == (512, 64)
    assert settings["circles"].shape == (512, 3)
    assert settings["circles"][:, 2].sum() == 65
