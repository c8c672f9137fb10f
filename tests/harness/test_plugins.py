"""The package of the manual's page on plug-ins, and what happens when packages are broken or clash."""

import math
import re
from pathlib import Path

import numpy as np
import pytest

from fmusmith import InputError
from fmusmith_harness import Scenario
from fmusmith_harness.studio.app import Studio
from fmusmith_harness.studio.folder import Folder
from fmusmith_harness.studio.server import serving
from fmusmith_harness.studio.setups import Setup
from support import ROOT, command, installed, wait_until

FILE = re.compile(r"^```\w+\n# (\S+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.fixture(autouse=True)
def tanklab(tmp_path, monkeypatch):
    for name, text in FILE.findall((ROOT / "docs" / "plugins.md").read_text("utf-8")):
        (path := tmp_path / "package" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
    monkeypatch.chdir(tmp_path)
    with installed(tmp_path / "package"):
        yield tmp_path / "package" / "tanklab"


def another_package(folder, entries):
    folder.mkdir()
    (folder / "pyproject.toml").write_text(f'project.name = "other"\n[project.entry-points]\n{entries}')
    return installed(folder)


def test_a_packages_scenario_command_and_section_appear():
    assert "A barrel drains" in command("list")[1] and "Print the volume" in command("--help")[1]
    assert command("volume", 0.5, "--level", 3) == (0, "1.5 m3\n")
    assert command("run", "tank-drain")[0] == 0
    assert f"The level ends at {math.exp(-1):.3f} m" in Path("out/report.html").read_text("utf-8")


def test_a_packages_key_is_set_swept_saved_and_protected():
    Path("wide.vessel").write_text("area = 2.0")
    assert command("run", "tank-drain", "--set", "vessel=wide.vessel")[0] == 1
    assert f"ends at {math.exp(-0.25):.3f} m" in Path("out/report.html").read_text("utf-8")
    printed = command("sweep", "tank-drain", "--grid", "vessel=wide.vessel,data/barrel.toml", "-j", 1, "-o", "sweep")
    assert printed[0] == 1 and "1 of 2 cases passed, 1 failed" in printed[1]
    scenario = Scenario.load("tank-drain").changed(vessel=Path("wide.vessel").absolute())
    assert 'vessel = "wide.vessel"' in scenario.save("mine.toml").read_text()
    assert Scenario.load("mine.toml").run(settings={"tank.area": 5})["tank.level"][-1] == pytest.approx(math.exp(-0.1))
    with pytest.raises(InputError, match="wide.vessel"):
        scenario.save("wide.vessel", overwrite=True)
    with pytest.raises(InputError, match='"vesel" is unknown; did you mean "vessel"'):
        scenario.changed(vesel="wide.vessel")
    with pytest.raises(InputError, match="vessel: .*path"):
        scenario.changed(vessel=3)


def test_a_file_that_a_packages_key_cannot_parse_is_bad_input():
    Path("cut.vessel").write_text("area =")
    status, printed = command("run", "tank-drain", "--set", "vessel=cut.vessel")
    assert status == 2 and "cut.vessel: cannot be read" in printed and "TOMLDecodeError" in printed


def test_a_packages_view_follows_the_run(tmp_path):
    with serving(0) as server:
        studio = Studio(server, folder := Folder(tmp_path), Setup.of(folder.open("tank-drain"), print))
        (gauge,) = (panel for panel in studio.panels if type(panel).__name__ == "Gauge")
        studio.session.speed = np.inf
        studio.session.start()
        wait_until(lambda: not studio.session.is_active)
        gauge.refresh(studio.session.moment)
        studio.session.player.close()
        assert gauge.bar.value == pytest.approx(100 * math.exp(-1), rel=1e-4)


def test_a_broken_plug_in_is_named_and_costs_no_results(tanklab):
    (tanklab / "command.py").write_text("import absent_library")
    (tanklab / "report.py").write_text("def level_section(result): raise ValueError('<b>')")
    status, printed = command("volume", 1)
    assert status == 2 and "absent_library" in printed and "uninstall tanklab" in printed
    status, printed = command("--help")
    assert status == 0 and "uninstall tanklab" in printed and "simpro" in printed
    assert command("run", "tank-drain")[0] == 0 and Path("out/results.csv").exists()
    assert "could not be made: report.py:1: ValueError: &lt;b&gt;" in Path("out/report.html").read_text("utf-8")


def test_a_name_that_two_packages_use_is_never_chosen_by_chance(tmp_path):
    entries = '"fmusmith.scenarios".copies = "tanklab"\n"fmusmith.commands" = { volume = "os:sync", list = "os:sync" }'
    with another_package(tmp_path / "other", entries):
        status, printed = command("volume", 1)
        assert status == 2 and "other and tanklab" in printed
        assert re.findall(r"\S*tank-drain", command("list")[1]) == ["copies:tank-drain", "tanks:tank-drain"]
        assert command("run", "tank-drain")[0] == 2 and Scenario.load("tanks:tank-drain").stop == 5
