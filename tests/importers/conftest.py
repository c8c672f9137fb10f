"""Other people's importers. Each is a function from a scenario to its outputs at the end, with the digits it prints."""

import csv
import importlib.util
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import fmpy
import pytest

from fmusmith.native import zig
from fmusmith_harness.planning.members import MemberBuilder
from fmusmith_harness.planning.plan import make_plan
from fmusmith_harness.planning.ssp_writer import write_ssp

HERE = Path(__file__).parent


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not on the PATH")


def execute(command, folder, **options):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300, check=False, **options)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return done.stdout


class Importers:
    def __init__(self, home):
        self.home = home
        self.environment = os.environ | {"WINEPREFIX": str(home / "wine"), "WINEDEBUG": "-all"}
        self.environment["WINEDLLOVERRIDES"] = "mscoree,mshtml="

    def quietly(self, *command):
        """Wine's services would hold a pipe open for as long as they live."""
        subprocess.run(command, env=self.environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=False)

    def run(self, tool, scenario, folder):
        """By "component.variable". The tools that take one FMU take the scenario's only one."""
        plan = make_plan(scenario, MemberBuilder("all"))
        first = next(iter(plan.members.values()))
        outputs = [
            (m.name, v.name, v.access, v.reference) for m in plan.members.values() for v in m.fmu.having("output")
        ]
        job = {"path": str(first.fmu.path), "guid": first.fmu.guid, "name": first.fmu.identifier, "outputs": outputs}
        job |= {"inputs": [(name, first.fmu.variables[name].reference, value) for name, value in first.values.items()]}
        job |= {"step": plan.step, "steps": plan.steps, "stop": plan.stop}
        if tool in ("ecos", "libcosim", "omsimulator"):
            job["ssp"] = str(write_ssp(scenario, folder / "job.ssp"))
        values = getattr(self, tool)(job, folder) if hasattr(self, tool) else self.in_python(tool, job, folder)
        return {f"{component}.{name}": value for (component, name, *_), value in zip(outputs, values, strict=True)}

    def in_python(self, tool, job, folder):
        python, package = sys.executable, {"ecos": "ecospy", "libcosim": "libcosimpy"}.get(tool, tool)
        if tool == "pyfmi" and "PYFMI_PYTHON" in os.environ:
            python = os.environ["PYFMI_PYTHON"]
        elif not importlib.util.find_spec(package):
            pytest.skip(f"{package} is not installed")
        (folder / "job.json").write_text(json.dumps(job))
        execute([python, HERE / "drivers.py", tool, "job.json"], folder)
        return json.loads((folder / "job.json.out").read_text())

    def omsimulator(self, job, folder):
        execute([program("OMSimulator"), "--resultFile=result.csv", job["ssp"]], folder)
        header, *rows = (folder / "result.csv").read_text().splitlines()
        # It does not quote the commas inside an element's name.
        names = [name.strip('",').split(".", 1)[-1] for name in header.replace('"', "").split(".root")]
        # It may add a last step of rounding size, and repeats each row once the inputs are set.
        last = next(row for row in csv.reader(rows) if float(row[0]) == pytest.approx(job["stop"], abs=1e-9))
        final = {
            name.rpartition(",")[0] if index < len(names) - 1 else name: float(v)
            for index, (name, v) in enumerate(zip(names, last))
        }
        return [final[f"{component}.{name}"] for component, name, *_ in job["outputs"]]

    def host(self, platform):
        path = self.home / f"host-{platform.folder}.exe"
        if not path.exists():
            zig.cc(["-target", platform.architectures[0].zig, "-O1", HERE / "host.c", "-o", path], self.home)
        return path

    def c_host(self, job, folder, platform=None, launcher=(), cycles=1):
        platform = platform or zig.host()
        fmpy.extract(job["path"], folder / "fmu")
        lines = [len(job["inputs"]), *(f"{reference} {value!r}" for _, reference, value in job["inputs"])]
        lines += [len(job["outputs"]), *(f"{kind[0]} {reference}" for *_, kind, reference in job["outputs"])]
        library = Path("fmu", "binaries", platform.folder, job["name"] + platform.suffix)
        command = [*launcher, self.host(platform), library, job["guid"], *map(str, (job["step"], job["steps"], cycles))]
        return list(
            map(float, execute(command, folder, input="\n".join(map(str, lines)), env=self.environment).split())
        )

    def wine(self, job, folder):
        if not (self.home / "wine").exists():
            (self.home / "wine").mkdir()
            self.quietly(program("wineserver"), "--persistent=600")
            self.quietly(program("wine"), "wineboot", "--init")
        return self.c_host(job, folder, zig.PLATFORMS["win64"], [program("wine")])

    def valgrind(self, job, folder):
        launcher = [
            program("valgrind"),
            "-q",
            "--leak-check=full",
            "--errors-for-leak-kinds=definite,indirect",
            "--error-exitcode=9",
        ]
        return self.c_host(job, folder, launcher=launcher, cycles=1000)


@pytest.fixture(scope="session")
def importers(tmp_path_factory):
    importers = Importers(tmp_path_factory.mktemp("importers"))
    yield importers
    if (importers.home / "wine").exists():
        importers.quietly("wineserver", "--kill")
