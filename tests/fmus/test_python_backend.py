"""What a Python FMU carries, scripts for pythonfmu, and importers of any kind."""

import ctypes
import gc
import math
import subprocess
import sys
import sysconfig
import types
import zipfile
from pathlib import Path

import fmpy
import pytest
from fmpy import fmi2
from fmpy.validation import validate_fmu

import fmusmith
from fmusmith.native import zig
from fmusmith.support.archive import packing_list
from specimens import Lag
from support import Fmu, built, command

HEAD = "import glob, importlib, os, pickle\nfrom pathlib import Path\nHERE = Path(__file__).parent\n"
ALGORITHM = """
from fmusmith import *
{head}
class Reader(Algorithm):
    y = Output()
    {body}

    def initialize(self):
        self.value = {value}

    @every(1.0)
    def sample(self):
        self.y = self.value
"""
SCRIPT = """
from pythonfmu import *
{head}
class Reader(Fmi2Slave):
    def __init__(self, **arguments):
        super().__init__(**arguments)
        self.y = {value}
        self.register_variable(Real("y", causality=Fmi2Causality.output))
        {more}

    def do_step(self, time, step):
        return True

    {body}
"""
NET = "class Net:\n    def predict(self):\n        return 7.0\n"
# An instance of net.Net, as pickle writes it with protocol 4.
PICKLED_NET = b"\x80\x04\x95\x12\0\0\0\0\0\0\0\x8c\x03net\x94\x8c\x03Net\x94\x93\x94)\x81\x94."
DATA = {"weights/w1": "4", "weights/deep/w2": "5", "weights/.token": "SECRET", "other.txt": "6", ".env": "SECRET"}
both_kinds = pytest.mark.parametrize("template", [ALGORITHM, SCRIPT], ids=["algorithm", "script"])


def write(folder, template, value="0.0", head="", body="", more="", files=DATA):
    files = files | {"reader.py": HEAD + template.format(value=value, head=head, body=body, more=more)}
    for name, content in files.items():
        (path := folder / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return f"{folder}/source/reader.py:Reader"


def build(folder, *arguments, **settings):
    """The sources are gone afterwards, as they are for whoever gets the FMU."""
    path = built(write(folder, *arguments, **settings), "python")
    (folder / "source").rename(folder / "gone")
    return path


def output(path):
    return Fmu(path).start().step(1.0)["y"]


def carried(path):
    with zipfile.ZipFile(path) as archive:
        names = {name.removeprefix("resources/code/") for name in archive.namelist() if "resources/code/" in name}
    return {name for name in names if name and not name.startswith(("fmusmith/", "reader.py")) and name[-1] != "/"}


def leaks(path):
    with zipfile.ZipFile(path) as archive:
        return any(b"SECRET" in archive.read(name) for name in archive.namelist())


@pytest.mark.parametrize(
    ("head", "value", "expected", "files"),
    [
        ("D = os.path.join(os.path.dirname(__file__), 'weights')", "open(os.path.join(D, 'w1')).read()", 4, ["w1"]),
        ("", "open(os.path.dirname(os.path.abspath(__file__)) + '/weights/w1').read()", 4, ["w1"]),
        ("", "sum(int(open(f'{HERE}/weights/w{i}').read()) for i in range(1, 2))", 4, ["w1"]),
        ("", "len(os.listdir(HERE / 'weights'))", 2, ["w1", "deep/w2"]),
        ("", "sum(int(p.read_text()) for p in (HERE / 'weights').rglob('w?'))", 9, ["w1", "deep/w2"]),
        ("", "len(glob.glob(str(HERE / 'weights' / 'deep' / '*')))", 1, ["deep/w2"]),
        ("def log():\n    open(HERE / 'other.txt', 'a')\n    (HERE / 'weights').mkdir()", "1", 1, []),
        ("def read(name):\n    return open(HERE / name)", "1", 1, []),
        ("def train():\n    return os.listdir(HERE / 'weights')", "1", 1, []),
        ("def count():\n    return len(os.listdir(HERE / 'weights/deep'))", "count()", 1, ["deep/w2"]),
        ("if __name__ == '__main__':\n    open(HERE / 'other.txt')", "1", 1, []),
    ],
)
def test_the_files_that_the_code_names_are_carried_and_no_others(tmp_path, head, value, expected, files):
    path = build(tmp_path, SCRIPT, f"float({value})", head)
    assert output(path) == expected and carried(path) == {f"weights/{name}" for name in files}


def test_a_path_may_come_from_another_module_of_the_package(tmp_path, monkeypatch):
    files = {
        "plant/paths.py": HEAD + "DATA = HERE / 'data'",
        "plant/data/k": "5",
        "plant/data/unused": "",
        "plant/models/reader.py": ALGORITHM.format(
            head="from ..paths import DATA", body="", value="float((DATA / 'k').read_text())"
        ),
    }
    write(tmp_path, ALGORITHM, files=files)
    monkeypatch.chdir(tmp_path / "source")
    path = built("plant.models.reader:Reader", "python")
    assert output(path) == 5 and carried(path) == files.keys() - {"plant/data/unused"}


def test_an_option_may_name_the_file(tmp_path):
    name = write(tmp_path, ALGORITHM, "float((HERE / self.table).read_text())", body="table = Option('other.txt')")
    path = built(name, "python", table="weights/w1")
    assert output(path) == 4 and carried(path) == {"weights/w1"}


@pytest.mark.parametrize(
    ("listed", "hidden"),
    [("*", []), ("**/*", []), ("weights", []), (".", []), (".env", [".env"]), ("weights/.*", ["weights/.token"])],
)
def test_a_hidden_file_is_carried_only_if_files_spells_its_dot(tmp_path, listed, hidden):
    names = carried(build(tmp_path, SCRIPT, body=f"files = [{listed!r}]"))
    assert names and [name for name in names if Path(name).name.startswith(".")] == hidden


@both_kinds
def test_the_build_lists_what_it_packs_and_keeps_secrets_out(tmp_path, monkeypatch, template):
    monkeypatch.setenv("TOKEN", "SECRET")
    head = "KEY = os.environ['TOKEN'] + ((HERE / '.env').read_text() if (HERE / '.env').exists() else '')\nK = 2.0"
    name = write(tmp_path, template, "K * float((HERE / 'other.txt').read_text()) * bool(KEY)", head)
    for _ in ("cold", "warm"):
        status, printed = command("build", name, "--backend", "python", "--target", "host", "-o", tmp_path)
        assert status == 0 and "packed other.txt (1 bytes)" in printed and "packed reader.py" in printed
        assert "packed the values of reader.K\n" in printed and "left out .env" in printed
    assert output(tmp_path / "Reader.fmu") == 12 and not leaks(tmp_path / "Reader.fmu")


@both_kinds
@pytest.mark.parametrize("head", ["", "import net"])
def test_a_pickle_finds_its_class_among_the_carried_modules(tmp_path, monkeypatch, template, head):
    value = "pickle.loads((HERE / 'net.pkl').read_bytes()).predict() + importlib.import_module('net').Net().predict()"
    value = value if head else value.partition(" + ")[0] + " * 2"
    path = build(tmp_path, template, value, head, files={"net.py": NET, "net.pkl": PICKLED_NET})
    assert output(path) == 14 and "net" not in sys.modules
    monkeypatch.setitem(sys.modules, "net", importers := types.ModuleType("net"))
    assert output(path) == 14 and sys.modules["net"] is importers


def test_a_class_in_the_running_script_takes_its_data_and_helpers_along(tmp_path):
    head = (
        "def late():\n    import net\n    return net.Net().predict() + float(open(Path(__file__).parent / 'a').read())"
    )
    main = "\nbuild(Reader, '..', backend='python', target='host')\nopen(HERE / 'other.txt')"
    value = "float((HERE / 'weights' / 'w1').read_text()) + late()"
    write(tmp_path, ALGORITHM + main, value, head, files=DATA | {"net.py": NET, "a": "10"})
    subprocess.run([sys.executable, "reader.py"], cwd=tmp_path / "source", check=True)
    (tmp_path / "source").rename(tmp_path / "gone")
    assert "__main__.HERE" in packing_list(tmp_path / "Reader.fmu")[-1]
    assert output(tmp_path / "Reader.fmu") == 21 and carried(tmp_path / "Reader.fmu") == {"a", "net.py", "weights/w1"}


@pytest.mark.parametrize(
    ("template", "settings", "message"),
    [
        (SCRIPT, {"value": "float(open(HERE / 'txt.rehto'[::-1]).read())"}, r"reader.py:\d+: .*'other.txt'.*files ="),
        (ALGORITHM, {"head": "KEY = (HERE / '.env').read_text()"}, r'reader.py:6: .*files = \[".env"\]'),
        (
            ALGORITHM,
            {"value": "len(open(HERE.parent / 'above').read())"},
            r"reader.py:\d+: .*above the module's folder",
        ),
        (SCRIPT, {"body": "def do_step(self, step): return True"}, r"def do_step\(self, current_time, step_size\)"),
        (SCRIPT, {"more": "self.register_variable(Real('y'))"}, 'FMI does not allow its description .*"y"'),
    ],
)
def test_what_cannot_work_is_refused_at_the_build(tmp_path, template, settings, message):
    (tmp_path / "above").touch()
    with pytest.raises(fmusmith.InputError, match=message):
        build(tmp_path, template, **settings)


def test_a_target_that_pythonfmu_lacks_is_refused():
    with pytest.raises(fmusmith.InputError, match="only on x86-64 Linux and Windows"):
        built(Lag, "python", "darwin64")


def test_an_older_script_runs(tmp_path):
    body = "def setup_experiment(self, start_time): self.y = start_time + 1\n    def do_step(self, t, h): self.y += h"
    assert Fmu(build(tmp_path, SCRIPT, body=body)).start(2.0).step(0.5, 3)["y"] == 4.5


def test_a_script_that_leaves_out_what_it_can_gets_a_valid_description(tmp_path):
    more = (
        "self.modelName, self.p, self.n, self.z = 'My plant', 0.1 + 0.2, 3, 1.0; "
        "self.register_variable(Real('p', causality=Fmi2Causality.parameter)); "
        "self.register_variable(Integer('n', causality=Fmi2Causality.output)); "
        "self.register_variable(Real('z', start=1.0, causality=Fmi2Causality.output)); "
        "self.register_variable(Boolean('is on', causality=Fmi2Causality.input, getter=bool))"
    )
    fmu = Fmu(build(tmp_path, SCRIPT, more=more))
    assert validate_fmu(str(fmu.path)) == [] and float(fmu.variables["p"][0].start) == 0.1 + 0.2
    assert fmu.start(p=2.0).step(1.0)["p"] == 2


def test_a_scripts_failure_is_logged_with_its_place_and_a_reset_recovers(tmp_path):
    body = "def do_step(self, t, h): self.log('50%s'); self.log(1.5); return 1 / (h - 1)"
    fmu = Fmu(build(tmp_path, SCRIPT, body=body)).start().step(2.0)
    assert fmu.messages == ["50%s", "1.5"]
    fmu.slave.setDebugLogging(False, [])
    assert fmu.failure(lambda: fmu.step(1.0)) == "reader.py:17: ZeroDivisionError: float division by zero"
    fmu.slave.reset()
    assert fmu.start().step(2.0)["y"] == 0


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    folder = tmp_path_factory.mktemp("host")
    headers, source = zig.package_folder("fmpy") / "c-code", Path(__file__).with_name("python_host.c")
    subprocess.run(["cc", f"-I{headers}", source, "-ldl", "-o", folder / "host"], check=True)

    def run(unpacked, uri, cycles=1, packages=None):
        description = fmpy.read_model_description(unpacked)
        (reference,) = (v.valueReference for v in description.modelVariables if v.causality == "output")
        (library,) = unpacked.glob("binaries/*/*")
        environment = {"LD_LIBRARY_PATH": sysconfig.get_config_var("LIBDIR"), "PYTHONHOME": sys.base_prefix}
        return subprocess.run(
            [folder / "host", library, description.guid, uri, str(reference), str(cycles)],
            env=environment | {"PYTHONPATH": packages or sysconfig.get_path("purelib"), "OPENBLAS_NUM_THREADS": "1"},
            capture_output=True,
            text=True,
            check=False,
        )

    return run


def test_a_host_that_is_not_python_loads_runs_and_unloads_it_again_and_again_and_ends_cleanly(host, tmp_path):
    folder = Path(fmpy.extract(built(Lag, "python"), tmp_path / "é 100%20 #1"))
    done = host(folder, (folder / "resources").as_uri(), cycles=20)
    assert (done.returncode, done.stderr) == (0, "")
    assert list(map(float, done.stdout.split())) == pytest.approx([math.exp(-1)] * 20)


def test_such_a_host_gets_what_a_script_printed_and_wrote_and_hears_why_it_cannot_start(host, tmp_path):
    more = "print('hello'); self.file = open(HERE / 'log', 'w'); self.file.write('bye')"
    folder = Path(fmpy.extract(build(tmp_path, SCRIPT, head="import cloudpickle", more=more), tmp_path / "fmu"))
    done = host(folder, (folder / "resources").as_uri())
    assert done.returncode == 0 and "hello" in done.stdout and (folder / "resources/code/log").read_text() == "bye"
    (tmp_path / "cloudpickle.py").write_text("import absent")
    done = host(folder, (folder / "resources").as_uri(), packages=str(tmp_path))
    assert done.returncode == 1 and "No module named 'absent'; install" in done.stderr
    done = host(folder, tmp_path.as_uri())
    assert done.returncode == 1 and "its resources are not at" in done.stderr


def made_anew(fmu, uri):
    texts = (b"again", fmi2.fmi2CoSimulation, fmu.description.guid.encode(), uri.encode())
    fmu.slave.component = fmu.slave.dll.fmi2Instantiate(*texts, ctypes.byref(fmu.callbacks), False, False)
    return fmu


@pytest.mark.parametrize("name", ["plain", "50% of #1 é", "a%20b%41"])
def test_every_spelling_of_the_resources_uri_works_for_any_folder(tmp_path, name):
    fmu = Fmu(built(Lag, "python"))
    folder = Path(fmpy.extract(fmu.path, tmp_path / name), "resources")
    escaped = folder.as_uri().removeprefix("file://")
    for uri in (f"file://{escaped}", f"file:{escaped}/", f"file://localhost{escaped}", f"file://{folder}"):
        assert made_anew(fmu, uri).start().step(1.0)["x"] == pytest.approx(math.exp(-1))
        fmu.slave.reset()
        assert fmu.start().step(2.0)["x"] == pytest.approx(math.exp(-2))


def test_cycles_of_making_failing_and_freeing_leave_no_object_file_or_path_behind(tmp_path):
    fmu = Fmu(built(Lag, "python"))
    uri = Path(fmpy.extract(fmu.path, tmp_path / "é"), "resources").as_uri()

    def left_after_cycles():
        for _ in range(15):
            made_anew(fmu, uri).start().step(1.0).failure(lambda: fmu.step(-1.0))
            fmu.slave.fmi2FreeInstance(fmu.slave.component)
        gc.collect()
        instances = sum(type(value).__name__ in ("Entry", "Slave") for value in gc.get_objects())
        return (
            instances,
            len(list(Path("/proc/self/fd").iterdir())),
            len(sys.path),
            len(sys.meta_path),
            len(sys.modules),
        )

    assert left_after_cycles() == left_after_cycles()
