import itertools
import math
import tracemalloc
from contextlib import suppress

import pytest
import shapely
import tomlkit
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from fmusmith import InputError
from fmusmith_harness.cli.application import application
from fmusmith_models.quad.maps import FORMS, MOST_OBSTACLES, Map, random_field

ENDS = "start = [5, 5, 0]\ngoal = [90, 90]\n"
# Far from the start and the goal, whatever their size.
places, sizes, angles = st.floats(30, 60), st.floats(1e-9, 20), st.floats(-math.tau, math.tau)
circles = st.lists(st.tuples(places, places, sizes), min_size=1, max_size=4)
boxes = st.lists(st.tuples(places, places, sizes, sizes, angles), min_size=1, max_size=4)
toml_values = st.recursive(
    st.one_of(st.integers(-3, 99), st.floats(), st.booleans(), st.text(max_size=3), st.dates()),
    lambda inner: (
        st.lists(inner, max_size=5)
        | st.dictionaries(
            st.sampled_from(["file", "shift", "select", "seed", "count", "gap", "size"]), inner, max_size=3
        )
    ),
    max_leaves=8,
)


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
    assert CliRunner().invoke(application(), ["map", "--seed", "7", "-o", str(tmp_path / "seven.toml")]).exit_code == 0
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
        (ENDS + "random = {seed = 1, count = 2001}", "", "random.count must be .* 2000"),
        (ENDS + "random = {seed = 1, size = [1e-4, 1]}", "", r"random.size\[1\] must be .* 0.002"),
        (ENDS + "boxes = [[20, 20, 4, 2, 45]]", "", r"45 of boxes\[1\] seems to be in degrees; write it as 0.785398"),
        ("start = [5, 5, -90]\ngoal = [9, 9]", "", "-90 of start seems to be in degrees"),
        (ENDS + "table.file = 'obstacles.csv'", "x,y,length,width,angle\n20,20,2,1,30\n", "seems to be in degrees"),
        pytest.param(ENDS + "circles = " + "[" * 5000 + "]" * 5000, "", "nested too deeply", id="deep"),
        pytest.param(ENDS + "border = [1" + "0" * 5000 + ", 1]", "", "not a TOML file", id="digits"),
        (ENDS + r'table.file = "data\trees.csv"', "", "table.file .* a path takes /"),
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


@settings(max_examples=25)
@given(circles, boxes, angles, st.floats(91, 1e7))
def test_any_map_comes_back_from_its_file_to_the_last_bit(tmp_path, circles, boxes, heading, side):
    field = Map(border=(side, 100), start=(5, 5, heading), goal=(90, 90), circles=circles, boxes=boxes)
    assert Map.load(field.save(tmp_path / "map.toml")) == field


@settings(max_examples=25)
@given(circles, boxes, st.permutations(range(6)), st.sampled_from(",;\t"), st.sampled_from([str, str.upper]))
def test_a_table_gives_its_obstacles_in_any_order_of_columns(tmp_path, circles, boxes, order, separator, spell):
    rows = [map(spell, ("x", "y", "radius", "length", "width", "angle"))]
    rows += [(*circle, 0, 0, 0) for circle in circles] + [(*box[:2], 0, *box[2:]) for box in boxes]
    table = "".join(separator.join(str(row[column]) for column in order) + "\n" for row in map(list, rows))
    field = loaded(tmp_path, ENDS + "table.file = 'obstacles.csv'", table)
    assert (field.circles, field.boxes) == (tuple(circles), tuple(boxes))


@settings(max_examples=50)
@given(st.dictionaries(st.sampled_from(list(FORMS)), toml_values, min_size=1, max_size=2))
def test_any_toml_gives_a_valid_map_or_a_message(tmp_path, keys):
    with suppress(InputError):
        field = loaded(tmp_path, tomlkit.dumps({"start": [5, 5, 0], "goal": [90, 90]} | keys))
        assert field.replace() == field


def test_a_tables_path_may_be_written_as_on_windows_and_its_angles_in_degrees(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "walls.csv").write_text("x,y,length,width,angle [deg]\n20,20,2,1,90\n")
    field = loaded(tmp_path, ENDS + r"table.file = 'data\walls.csv'")
    assert field.boxes == (pytest.approx((20, 20, 2, 1, math.pi / 2)),)


def test_a_map_holds_as_many_obstacles_as_the_manual_says():
    field = Map(start=(1, 1, 0), goal=(2, 2), circles=[(50, 50, 1)] * MOST_OBSTACLES)
    with pytest.raises(InputError, match="at most 16384 obstacles"):
        field.replace(boxes=[(50, 50, 1, 1, 0)])


def test_faulty_rows_take_no_memory_to_refuse():
    rows = [()] * 20_000
    tracemalloc.start()
    with pytest.raises(InputError, match="is missing"):
        Map(start=(1, 1, 0), goal=(2, 2), circles=rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 20


def test_the_laser_is_sized_for_any_map():
    settings = Map(start=(1, 1, 0), goal=(2, 2), circles=[(50, 50, 1)] * 65).parameters()
    assert (settings["max_circles"], settings["max_boxes"]) == (512, 64)
    assert settings["circles"].shape == (512, 3)
    assert settings["circles"][:, 2].sum() == 65
