import os
import signal
import subprocess
import sys
import tempfile
import zipfile

import fmpy
import numpy as np
import pytest

from fmusmith import InputError, SimulationError
from fmusmith.support.archive import write_archive
from fmusmith_harness import Result, Scenario
from fmusmith_harness.fmi.description import read_fmu
from specimens import Gain, Lag, Machine
from support import COMMAND, ROOT, built, command, wait_until

CRASH, HANG, DISCARD, TERMINATE, NOT_A_NUMBER, ERROR, FATAL, WARN = range(1, 9)
THERMOMETER = str(ROOT / "tests" / "foreign" / "thermometer.py")


def alone(vendor, fault, **keys):
    components = {"ours": Gain, "vendor": {"model": vendor, "parameters": {"fault": fault, "u": 2}}}
    return Scenario(stop=1, step=0.1, components=components, connections={"ours.u": "vendor.y"}, **keys)


def test_a_strict_fmu_with_a_faulty_description_runs_twice_in_one_scenario(vendor):
    components = {"a": {"model": vendor, "parameters": {"u": 1}}, "b": vendor, "machine": Machine}
    connections = {"b.u": "a.y", "machine.levels[3]": "b.temperature"}
    changes = [{"time": 0.5, "set": {"a.gain": 3}}]
    result = Scenario(stop=1, step=0.1, components=components, connections=connections, changes=changes).run()
    assert result["a.y"][-1] == result["a.body.arm[2].travel"][-1] == pytest.approx(2)
    assert result["b.y"][-1] == pytest.approx(0.1 * result["a.y"][:-1].sum())
    assert result["machine.mixed[2]"][0] == pytest.approx(2 * 26.85)
    assert result['2 * "a.odd, name"'][0] == 600
    assert any('unit "undefined"' in note for note in result.notes) and any(
        "odd, name" in note for note in result.notes
    )


def test_a_display_unit_of_an_undefined_unit_is_only_a_note(vendor_files, tmp_path):
    description = vendor_files["modelDescription.xml"].replace(b'"undefined"', b'"undefined" displayUnit="other"')
    path = write_archive(tmp_path / "Vendor.fmu", vendor_files | {"modelDescription.xml": description})
    assert "unit 'undefined' is not defined" in read_fmu(path).faults[0]


def test_a_fixed_step_and_an_undefined_unit_are_refused_where_they_matter(vendor):
    with pytest.raises(InputError, match="vendor takes a fixed step only"):
        alone(vendor, 0).changed(stop=1.05).run()
    with pytest.raises(InputError, match="cannot convert undefined to N.m"):
        Scenario(stop=1, step=1, components={"v": vendor, "m": Machine}, connections={"m.torque": "v.odd, name"}).run()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (CRASH, "t = 0.5 s: vendor: it crashed"),
        (HANG, "t = 0.5 s: vendor: it hangs"),
        (DISCARD, "t = 0.5 s: vendor: it discarded the step"),
        (NOT_A_NUMBER, "t = 0.6 s: vendor: vendor.y is nan"),
        (ERROR, "t = 0.5 s: vendor: licence expired; results up to here are in"),
        (FATAL, "t = 0.5 s: vendor: licence expired"),
    ],
)
def test_a_failure_names_its_component_keeps_the_results_and_leaves_no_folder(
    vendor, tmp_path, monkeypatch, fault, message
):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(SimulationError) as caught:
        alone(vendor, fault, timeout=1 if fault == HANG else None).run(tmp_path / "out")
    assert str(caught.value).startswith(message)
    assert Result.load(tmp_path / "out")["vendor.y"] == pytest.approx(0.2 * np.arange(6))
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_early_termination_is_a_normal_end_and_warnings_are_heard(vendor):
    result = alone(vendor, TERMINATE).run()
    assert result.passed and result.ended == "vendor ended the run at t = 0.6 s"
    assert (result.time[-1], result["vendor.y"][-1]) == pytest.approx((0.6, 1.2))
    assert alone(vendor, WARN).run().log == [("vendor", "Warning", "only 5% left")]


def test_ctrl_c_ends_a_hang_and_keeps_the_results(vendor, tmp_path):
    alone(vendor, HANG).changed(components={"vendor": alone(vendor, HANG).components["vendor"]}, connections={}).save(
        tmp_path / "s.toml"
    )
    process = subprocess.Popen([*COMMAND, "run", "s.toml"], cwd=tmp_path, stderr=subprocess.PIPE, text=True)
    wait_until((tmp_path / "out").exists)
    process.send_signal(signal.SIGINT)
    assert "interrupted" in process.communicate(timeout=60)[1] and process.returncode == 130
    assert "interrupted" in Result.load(tmp_path / "out").failure


def test_a_pythonfmu_script_joins_a_scenario_with_all_its_types():
    components = {"a": {"model": THERMOMETER, "parameters": {"u": 4, "heard": "é "}}, "b": THERMOMETER, "m": Machine}
    connections = {"b.heard": "a.text", "b.u": "a.steps", "m.enabled": "a.is_hot"}
    result = Scenario(stop=0.5, step=0.1, components=components, connections=connections).run()
    theirs = fmpy.simulate_fmu(
        built(THERMOMETER), stop_time=0.5, output_interval=0.1, start_values={"u": 4}, output=["y", "is_hot"]
    )
    assert result["a.y"] == pytest.approx(theirs["y"]) and list(result["a.is_hot"]) == list(theirs["is_hot"])
    assert result.texts == {"a.text": "é hot", "b.text": "é hotcold"}
    with pytest.raises(SimulationError, match="t = 0.2 s: a: .*the probe melted"):
        result.scenario.run(settings={"a.fail_at": 0.2})


def edit(old, new):
    return lambda files: files | {"modelDescription.xml": files["modelDescription.xml"].replace(old, new)}


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (edit(b'fmiVersion="2.0"', b'fmiVersion="1.0"'), "this is FMI 1.0"),
        (edit(b'fmiVersion="2.0"', b'fmiVersion="3.0"'), "this is FMI 3.0"),
        (edit(b"<CoSimulation", b"<ModelExchange"), "Model Exchange only"),
        (edit(b'modelIdentifier="Vendor"', b'modelIdentifier="../Vendor"'), "has no binary for"),
        (edit(b"<fmiModel", b'<!DOCTYPE a [<!ENTITY b "c">]><fmiModel'), "XML entities"),
        (edit(b"</ModelVariables>", b""), "is not valid XML"),
        (edit(b'valueReference="4"', b""), "its description cannot be read"),
        (lambda files: files | {"../outside": b""}, "leaves its folder"),
        (lambda files: {"readme.txt": b""}, "there is no modelDescription.xml"),
    ],
)
def test_an_unusable_fmu_is_refused_with_the_reason(vendor_files, tmp_path, damage, message):
    with pytest.raises(InputError, match=message):
        alone(write_archive(tmp_path / "bad.fmu", damage(vendor_files)), 0).run()


def test_a_cut_or_oversized_archive_is_refused(vendor, tmp_path):
    (tmp_path / "cut.fmu").write_bytes(vendor.read_bytes()[:-100])
    with zipfile.ZipFile(tmp_path / "huge.fmu", "w") as archive:
        archive.writestr("resources/blob", b"")
        archive.getinfo("resources/blob").file_size = 3 << 30
    for name, message in (
        ("cut.fmu", "damaged"),
        ("huge.fmu", "more than 2 GiB"),
        ("cat.fmu", 'did you mean "cut.fmu"'),
    ):
        with pytest.raises(InputError, match=message):
            alone(tmp_path / name, 0).run()


def test_check_passes_our_fmus_and_finds_a_vendors_faults(vendor, backend):
    status, table = command("check", built(Machine, backend))
    assert status == 0 and table.count("pass") >= 8 and ("needs Python" in table) == (backend == "python")
    if backend == "native":
        status, table = command("check", vendor)
        assert status == 1 and "not offered" in table and 'unit "undefined"' in table


def test_two_pythonfmu_fmus_with_scripts_of_one_name_each_run_their_own(tmp_path):
    script = (ROOT / "tests" / "foreign" / "thermometer.py").read_text()
    for name, factor in (("a", 1), ("b", 100)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "model.py").write_text(script.replace("step_size * self.u", f"step_size * {factor}"))
        subprocess.run([sys.executable, "-m", "pythonfmu", "build", "-f", "model.py"], cwd=tmp_path / name, check=True)
    result = Scenario(stop=1, step=1, components={n: tmp_path / n / "Thermometer.fmu" for n in "ab"}).run()
    assert (result["a.y"][-1], result["b.y"][-1]) == (1, 100)


@pytest.mark.parametrize("backend", ["native", "python"])
def test_an_fmu_runs_from_a_temporary_folder_of_any_name(tmp_path, backend):
    (home := tmp_path / "José's 100%20 #1").mkdir()
    Scenario(stop=1, step=0.5, components={"lag": Lag}, backend=backend).save(home / "s.toml")
    subprocess.run([*COMMAND, "run", "s.toml"], cwd=home, env=os.environ | {"TMPDIR": str(home)}, check=True)
    assert Result.load(home / "out")["lag.x"][-1] == pytest.approx(np.exp(-1), rel=1e-5)
