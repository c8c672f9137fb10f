"""A scenario or a map that is loaded, changed and saved keeps its comments and its spelling."""

import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fmusmith import InputError
from fmusmith_harness import Scenario
from fmusmith_harness.spec.bundled import bundled
from fmusmith_models.quad.maps import Map, random_field

SCENARIO = """# My notes
description = '''Two lines,
# of which this is no comment'''
stop = 2      # long enough
step = 1e-2
method = "ordered"  # the default

[components]
# The short form
first = "specimens:Gain"  # a gain

[components.lag]  # the plant
model = "specimens:Lag"
parameters = { a = -1, "levels[1]" = 3, levels = [1, 2] }  # measured

# The controller
[components.gain]
model = "specimens:Gain"

[components.gain.parameters]
k = -2.0  # by hand

# The loop
[connections]
gain.u = "lag.x"  # feedback
"lag.u" = { from = "gain.y", gain = 1 }

# Requirement 1
[[checks]]
expression = "lag.x"
max = 1  # from the data sheet

# Requirement 2
[[checks]]
name = "# low"
expression = "lag.x"
min = -1
# The end
"""
MAP = """# The yard
start = [5, 5, 0]  # at the gate
goal = [95, 95]
circles = [
    [20, 12, 3],  # the oak
    # Dug in May
    [42, 30, 2],  # the well
    [60, 60, 1],  # the post
]
random = { seed = 1, count = 2 }  # rubble
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("s.toml").write_text(SCENARIO)
    Path("m.toml").write_text(MAP)


def comments(text):
    return set(re.findall(r'(?m)(?<!")# [^\n]*$', text))


@pytest.mark.parametrize(
    ("setting", "value", "old", "new"),
    [
        ("stop", 2, "", ""),
        ("stop", 5.5, "stop = 2 ", "stop = 5.5 "),
        ("method", "jacobi", '"ordered"', '"jacobi"'),
        ("gain.k", 3, "k = -2.0", "k = 3"),
        ("gain.u", 3, "# by hand\n", "# by hand\nu = 3\n"),
        ("lag.a", -4, "a = -1", "a = -4"),
        ("first.k", 3, 'first = "specimens:Gain"', 'first = {model = "specimens:Gain", parameters = {k = 3}}'),
    ],
)
def test_only_what_was_changed_changes(setting, value, old, new):
    Scenario.load("s.toml").changed({setting: value}).save("s.toml")
    assert Path("s.toml").read_text() == SCENARIO.replace(old, new)


CHECKS = [
    {"expression": "lag.x", "max": 1},
    {"name": "# low", "expression": "lag.x", "min": -1},
    {"expression": "lag.x < 2"},
]
WIRES = st.sampled_from(["lag.x", 1.5, {"from": "gain.y"}, {"from": "lag.x", "gain": 2}])
KEYS = {
    "checks": st.lists(st.sampled_from(CHECKS), max_size=3),
    "connections": st.dictionaries(st.sampled_from(["gain.u", "lag.u", "first.u"]), WIRES),
    "description": st.text("a#\"'\n\\é", max_size=5),
    "plots": st.just([{"signals": ["lag.x"]}]),
    "sweep": st.just({"grid": {"lag.a": [1, 2]}, "cases": [{"lag.x": 1}]}),
}
NAMES = ["lag.a", "lag.levels[1]", "lag.levels", "gain.k", "first.k", "start", "record.interval"]


@settings(max_examples=100)
@given(
    st.fixed_dictionaries({}, optional=KEYS),
    st.dictionaries(st.sampled_from(NAMES), st.integers(1, 3)),
    st.none() | st.lists(st.sampled_from(["first", "lag", "gain"]), min_size=1, unique=True),
    st.sampled_from(["s.toml", "deeper/copy.toml"]),
)
def test_any_change_is_saved_and_no_comment_is_lost(keys, values, kept, name):
    Path("s.toml").write_text(SCENARIO)
    scenario = Scenario.load("s.toml").changed(values, **keys)
    scenario = scenario.changed(components={name: scenario.components[name] for name in kept or scenario.components})
    again = Scenario.load(scenario.save(name))
    assert again.model_dump() == scenario.model_dump() and list(again.components) == list(scenario.components)
    for ours, theirs in zip(scenario.components.values(), again.components.values()):
        assert [key for key in ours.parameters if "levels" in key] == [k for k in theirs.parameters if "levels" in k]
    assert comments(SCENARIO) - {"# of which this is no comment'''"} <= comments(Path(name).read_text("utf-8"))


@pytest.mark.parametrize("name", bundled())
def test_a_bundled_scenario_is_saved_in_its_own_words(name):
    saved = Scenario.load(name).changed(timeout=9).save("copy.toml").read_text("utf-8").splitlines()
    assert {line for line in bundled()[name].read_text("utf-8").splitlines() if "data/" not in line} <= set(saved)


def test_a_save_goes_through_a_link_and_keeps_line_ends_and_rights():
    Path("s.toml").write_bytes(SCENARIO.replace("\n", "\r\n").encode())
    Path("s.toml").chmod(0o600)
    Path("link.toml").symlink_to("s.toml")
    scenario = Scenario.load("link.toml")
    for stop in (3.0, 4.0):
        scenario.changed(stop=stop).save("link.toml")
    assert Path("s.toml").read_bytes() == SCENARIO.replace("stop = 2", "stop = 4.0").replace("\n", "\r\n").encode()
    assert Path("s.toml").stat().st_mode & 0o777 == 0o600


def test_an_edit_made_since_the_load_or_the_save_is_not_lost():
    scenario = Scenario.load("s.toml")
    for name in ("copy.toml", "s.toml"):
        scenario.save(name)
        Path(name).write_text(edited := Path(name).read_text() + "# Later\n")
        scenario.save(name)
        with pytest.raises(InputError, match="it has been changed"):
            scenario.changed(stop=3).save(name)
        assert Path(name).read_text() == edited
    assert "# Later" in scenario.changed(stop=3).save("s.toml", overwrite=True).read_text()


def test_a_map_keeps_each_comment_with_its_obstacle():
    yard = Map.load("m.toml")
    changed = yard.replace(circles=[(21, 12, 3), (60, 60, 1), (80, 20, 1)], start=(6, 5, 0))
    text = changed.save("m.toml").read_text()
    assert Map.load("m.toml") == changed and comments(MAP) <= comments(text)
    assert "[21.0, 12, 3],  # the oak" in text and "[60, 60, 1],  # the post" in text
    assert "start = [6.0, 5, 0]  # at the gate" in text
    with pytest.raises(InputError, match="it would be lost"):
        random_field(1).save("m.toml")
