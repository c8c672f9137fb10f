import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import fmpy
import pytest
from fmpy.validation import validate_fmu

import fmusmith
from fmusmith.native import zig
from specimens import Lag, Machine
from support import ROOT, Fmu, built

MODEL = """
from pathlib import Path
from fmusmith import *
from helper import scaled

class Scale({base}):
    u = Input(1.0)
    y = Output()

    @every(1.0)
    def sample(self):
        self.y = scaled(self.u){extra}
"""


def write(folder, factor, base="Model", extra=""):
    folder.mkdir(exist_ok=True)
    (folder / "model.py").write_text(MODEL.format(base=base, extra=extra))
    (folder / "helper.py").write_text(f"FACTOR = {factor}\ndef scaled(u):\n    return FACTOR * u\n")
    return f"{folder}/model.py:Scale"


def test_the_archive_is_laid_out_as_the_standard_says(backend):
    with zipfile.ZipFile(built(Machine, backend)) as archive:
        entries = {entry.filename: entry for entry in archive.infolist()}
        page = archive.read("documentation/index.html").decode()
    assert all(f"{parent.as_posix()}/" in entries for name in entries for parent in Path(name).parents[:-1])
    assert all(e.is_dir() or e.compress_type == zipfile.ZIP_DEFLATED for e in entries.values())
    assert all(entry.extract_version < 45 and "\\" not in name for name, entry in entries.items())
    assert "documentation/licenses/fmusmith.txt" in entries
    assert ("documentation/externalDependencies.txt" in entries) == (backend == "python")
    assert "&lt;safe&gt;" in page and "The second paragraph" in page and "Of the bob" in page and "degC" in page


@pytest.mark.parametrize(("base", "backend"), [("Model", "native"), ("Algorithm", "native"), ("Algorithm", "python")])
def test_a_changed_helper_is_built_again_and_an_unchanged_one_is_not(tmp_path, base, backend):
    first = built(write(tmp_path, 2, base), backend)
    made = first.stat().st_mtime_ns
    assert built(write(tmp_path, 2, base), backend).stat().st_mtime_ns == made
    second = built(write(tmp_path, 3, base), backend)
    # Both in one process, with modules of the same names.
    fmus = [Fmu(path).start() for path in (first, second, first)]
    assert [fmu.step(1.0)["y"] for fmu in fmus] == [2, 3, 2]
    assert "helper" not in sys.modules


def test_the_same_class_builds_the_same_bytes_elsewhere(tmp_path):
    script = (
        "import sys, fmusmith, specimens\n"
        "for backend in ('native', 'python'):\n"
        "    for model in (specimens.Machine, sys.argv[1] + '/model.py:Scale'):\n"
        "        fmusmith.build(model, f'{sys.argv[1]}/{backend}', backend=backend, target='host')"
    )
    folders = [tmp_path / "one", tmp_path / "another place é"]
    for seed, folder in enumerate(folders):
        write(folder, 2, "Algorithm")
        environment = os.environ | {"FMUSMITH_CACHE": str(folder / "cache"), "PYTHONHASHSEED": str(seed)}
        subprocess.run([sys.executable, "-c", script, folder], cwd=ROOT / "tests", env=environment, check=True)
    one, other = ({p.relative_to(f): p.read_bytes() for p in f.glob("*/*.fmu")} for f in folders)
    assert len(one) == 4 and [name for name in one if one[name] != other[name]] == []


def test_a_python_fmu_carries_its_modules_and_data_and_lists_its_packages(tmp_path):
    extra = " + float((Path(__file__).parent / 'data' / 'bias.txt').read_text()) + lazy()\n    files = ['*.dat']"
    name = write(
        tmp_path / "source", 2, "Algorithm", extra + "\ndef lazy():\n    import scipy, late\n    return late.TEN"
    )
    (tmp_path / "source" / "data").mkdir()
    for file, text in {"data/bias.txt": "0.5", "late.py": "TEN = 10", "a.dat": "", "private.txt": ""}.items():
        (tmp_path / "source" / file).write_text(text)
    path = fmusmith.build(name, tmp_path, backend="python", target="host")
    (tmp_path / "source").rename(tmp_path / "gone")
    assert Fmu(path).start().step(1.0)["y"] == 12.5
    with zipfile.ZipFile(path) as archive:
        assert {"a.dat", "private.txt"} & {Path(name).name for name in archive.namelist()} == {"a.dat"}
        assert b"scipy>=" in archive.read("resources/requirements.txt")


def test_a_python_fmu_needs_no_fmusmith_in_the_importer():
    script = (
        "import sys, fmpy; sys.modules['fmusmith'] = None; print(fmpy.simulate_fmu(sys.argv[1], stop_time=1)['x'][-1])"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, built(Lag, "python")], capture_output=True, text=True, check=True
    )
    assert float(done.stdout) == pytest.approx(0.36787944)


def test_a_pythonfmu_script_builds_unchanged(tmp_path):
    path = fmusmith.build(ROOT / "tests" / "foreign" / "thermometer.py", tmp_path, target="host")
    assert validate_fmu(str(path)) == []
    for _ in range(3):
        assert fmpy.simulate_fmu(path, stop_time=1, start_values={"u": 2.0})["y"][-1] == pytest.approx(2)


def test_an_fmu_runs_from_an_awkward_folder(tmp_path, backend):
    folder = fmpy.extract(built(Lag, backend), tmp_path / "50% of #1 é")
    assert fmpy.simulate_fmu(str(folder), stop_time=1)["x"][-1] == pytest.approx(0.36787944)


@pytest.mark.skipif(not shutil.which("cc"), reason="no system C compiler is installed")
def test_the_sources_of_two_fmus_compile_alone_into_one_program(tmp_path):
    headers = "".join((zig.package_folder("fmpy") / "c-code" / "fmi2Functions.h").read_text())
    # The standard's header applies the prefix, which FMPy's copy leaves out.
    prefixing = "#define PASTE_(a, b) a##b\n#define PASTE(a, b) PASTE_(a, b)\n"
    prefixing += "#define fmi2FullName(n) PASTE(FMI2_FUNCTION_PREFIX, n)"
    assert "#define fmi2FullName(name) name" in headers
    (tmp_path / "fmi2Functions.h").write_text(headers.replace("#define fmi2FullName(name) name", prefixing))
    for model in (Lag, Machine):
        (tmp_path / f"{model.__name__}.c").write_bytes(
            zipfile.ZipFile(built(model)).read(f"sources/{model.__name__}.c")
        )
    (tmp_path / "main.c").write_text(
        "const char *Lag_fmi2GetVersion(void), *Machine_fmi2GetVersion(void);\n"
        "int main(void) { return *Lag_fmi2GetVersion() + *Machine_fmi2GetVersion(); }"
    )
    command = ["cc", "-std=c99", "-pedantic-errors", "-I.", f"-I{zig.package_folder('fmpy') / 'c-code'}"]
    subprocess.run([*command, "Lag.c", "Machine.c", "main.c", "-lm", "-o", "both.exe"], cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "both.exe"], check=False).returncode == 2 * ord("2")


@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        ("modle.py:Scale", 'no such file; did you mean "model.py"?'),
        ("model.py:Scal", 'did you mean "Scale"?'),
        ("model.py:scaled", "is not a model"),
        ("no_such_package.module:Scale", "No module named"),
        ("model.txt/x", "names no model"),
    ],
)
def test_a_wrong_name_is_refused(tmp_path, monkeypatch, name, remedy):
    write(tmp_path, 1)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(fmusmith.InputError) as caught:
        fmusmith.build(name)
    assert remedy in str(caught.value)
