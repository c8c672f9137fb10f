import shutil
from pathlib import Path

import pytest

from fmusmith import InputError
from fmusmith_harness import Scenario
from fmusmith_harness.scenarios.quad.studio.application import QuadApplication
from fmusmith_harness.scenarios.quad.studio.drafts import map_of
from fmusmith_harness.studio.setups import Setup
from fmusmith_models.quad.maps import Map, random_field


def test_a_save_keeps_the_comments_of_the_scenario_and_its_map(tmp_path):
    paths = [Path(shutil.copy(Path(__file__).parent / "files" / n, tmp_path)) for n in ("yard.toml", "yard-map.toml")]
    for path in paths:
        path.write_text(f"# My {path.name}\n{path.read_text()}")
    setup = Setup.of(Scenario.load(paths[0]), print)
    setup = QuadApplication.of(setup).prepare(setup)
    setup = setup.with_values({"quad.length": 2.25}).with_draft("map", map_of(setup).replace(boxes=()))
    setup.check_saving(paths)
    setup.save(paths)
    assert all(path.read_text().startswith(f"# My {path.name}\n") for path in paths)
    assert Scenario.load(paths[0]).components["quad"].parameters["length"] == 2.25
    assert Map.load(paths[1]) == map_of(setup)
    with pytest.raises(InputError, match="it would be lost"):
        random_field(1).save(paths[1])
    with pytest.raises(InputError, match="this is an input"):
        setup.check_saving([paths[1], tmp_path / "yard-map-map.toml"])
