"""Every bundled FMU, on every platform and in every importer. A new model joins by being exported."""

import zipfile

import pytest
from fmpy.validation import validate_fmu

from fmusmith_harness import Scenario
from fmusmith_harness.fmi.description import read_fmu
from fmusmith_harness.fmi.inspection.binaries import FMI_FUNCTIONS, read_binaries
from fmusmith_harness.spec.bundled import bundled_models
from support import built

MODELS = {cls.__name__: cls for cls in bundled_models().values()}
TOOLS = ["fmpy", "c_host", "wine", "ecos", "libcosim"]
TOOLS += [pytest.param(tool, marks=pytest.mark.heavy) for tool in ("omsimulator", "pyfmi")]
SYSTEM_LIBRARIES = {
    "linux64": ("libc.so", "libm.so", "libpthread.so", "ld-linux"),
    "aarch64-linux": ("libc.so", "libm.so", "libpthread.so", "ld-linux"),
    "win64": ("api-ms-win-crt", "KERNEL32"),
    "darwin64": ("/usr/lib/libSystem",),
}
# Zig's Mach-O linker adds these two to every library.
LINKERS_OWN = {"_mh_dylib_header", "__dso_handle"}
every_model = pytest.mark.parametrize("name", MODELS)


def excited(path):
    """With each Real input held a little off its default, so that something moves."""
    inputs = [variable for variable in read_fmu(path).having("input") if variable.kind == "Real"]
    held = {variable.name: variable.start + 0.001 * (1 + index % 3) for index, variable in enumerate(inputs)}
    return Scenario(stop=0.5, step=0.015625, method="jacobi", components={"unit": {"model": path, "parameters": held}})


@pytest.mark.parametrize("tool", TOOLS)
@every_model
def test_it_gives_the_harnesss_results(importers, tmp_path, name, tool):
    scenario = excited(built(MODELS[name], target="all"))
    ours, theirs = scenario.run(), importers.run(tool, scenario, tmp_path)
    # Windows has its own mathematical library, and OMSimulator prints twelve digits.
    tolerance = 1e-9 if tool in ("wine", "omsimulator") else 0
    assert theirs == pytest.approx({signal: ours[signal][-1] for signal in theirs}, rel=tolerance, abs=tolerance)


@every_model
def test_the_python_back_end_gives_the_native_results_in_fmpy(importers, tmp_path, name):
    ours = excited(built(MODELS[name], target="all")).run()
    theirs = importers.run("fmpy", excited(built(MODELS[name], "python")), tmp_path)
    assert theirs == pytest.approx({signal: ours[signal][-1] for signal in theirs}, rel=1e-9, abs=1e-9)


def check_libraries(path):
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if name.startswith("binaries/") and not name.endswith("/")]
        found = {name.split("/")[1]: read_binaries(archive.read(name)) for name in names}
    for platform, binaries in found.items():
        for binary in binaries:
            assert binary.exports - LINKERS_OWN == FMI_FUNCTIONS
            assert all(library.startswith(SYSTEM_LIBRARIES[platform]) for library in binary.needs)
            assert binary.is_signed or (platform, binary.architecture) != ("darwin64", "arm64")
    return {platform: [binary.architecture for binary in binaries] for platform, binaries in found.items()}


@every_model
def test_it_is_valid_and_small_and_its_libraries_need_only_the_system(name):
    path = built(MODELS[name], target="all")
    assert validate_fmu(str(path)) == validate_fmu(str(built(MODELS[name], "python"))) == []
    assert path.stat().st_size < 2e6
    assert check_libraries(path) == {"darwin64": ["x86_64", "arm64"], "linux64": ["x86_64"], "win64": ["x86_64"]}


@pytest.mark.parametrize("name", ["Pid", "Laser"])
def test_arm_linux_is_a_further_target(name):
    assert check_libraries(built(MODELS[name], target="aarch64-linux")) == {"aarch64-linux": ["arm64"]}


@pytest.mark.parametrize("name", ["Pid", "Laser"])
def test_a_thousand_cycles_of_load_run_and_unload_leak_nothing(importers, tmp_path, name):
    scenario = excited(built(MODELS[name], target="all")).changed(stop=0.015625)
    assert importers.run("valgrind", scenario, tmp_path) == importers.run("c_host", scenario, tmp_path)
