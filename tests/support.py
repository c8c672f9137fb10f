"""Drives an FMU through FMPy, by variable name."""

import atexit
import configparser
import ctypes
import importlib
import io
import shutil
import sys
import tempfile
import time
import tomllib
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import cache
from pathlib import Path
from unittest import mock

import fmpy
import numpy as np
from fmpy import fmi2
from fmpy.logging import addLoggerProxy

from fmusmith.building import build_cached

ROOT = Path(__file__).parents[1]


def built(model, backend="native", target="host", **settings):
    return build_cached(model, settings, backend=backend, target=target)


@cache
def extracted(path):
    folder = tempfile.mkdtemp(prefix="fmusmith-test-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return fmpy.extract(path, folder), fmpy.read_model_description(path)


class Fmu:
    """`Fmu(Model).start(gain=2).step(0.1)["y"]`; an array goes by its name without indices, and comes back flat."""

    def __init__(self, model, backend="native", *, logging=True, **settings):
        self.path = model if isinstance(model, Path) else built(model, backend, **settings)
        folder, self.description = extracted(self.path)
        self.messages = []
        self.time = 0.0
        self.variables = {}
        for variable in self.description.modelVariables:
            for name in {variable.name, variable.name.partition("[")[0]}:
                self.variables.setdefault(name, []).append(variable)
        identifier = self.description.coSimulation.modelIdentifier
        self.slave = fmi2.FMU2Slave(guid=self.description.guid, unzipDirectory=folder, modelIdentifier=identifier)
        self.callbacks = fmi2.fmi2CallbackFunctions()
        self.logger = fmi2.fmi2CallbackLoggerTYPE(lambda *call: self.messages.append(call[-1].decode()))
        self.callbacks.logger = self.logger
        addLoggerProxy(ctypes.byref(self.callbacks))
        self.slave.instantiate(callbacks=self.callbacks, loggingOn=logging)

    def references(self, name):
        return [variable.valueReference for variable in self.variables[name]]

    def kind(self, name):
        return self.variables[name][0].type.replace("Enumeration", "Integer")

    def __getitem__(self, name):
        values = getattr(self.slave, f"get{self.kind(name)}")(self.references(name))
        return values[0] if self.variables[name][0].name == name else np.array(values)

    def set(self, **values):
        for name, value in values.items():
            references = self.references(name)
            elements = np.broadcast_to(np.ravel(value), len(references)).tolist()
            getattr(self.slave, f"set{self.kind(name)}")(references, elements)
        return self

    def start(self, start_time=0.0, tolerance=None, **values):
        self.time = start_time
        self.slave.setupExperiment(tolerance=tolerance, startTime=start_time)
        self.set(**values)
        self.slave.enterInitializationMode()
        self.slave.exitInitializationMode()
        return self

    def step(self, length, count=1, **inputs):
        self.set(**inputs)
        for _ in range(count):
            self.slave.doStep(self.time, length)
            self.time += length
        return self

    def failure(self, action):
        """The log of an action that must fail."""
        self.messages.clear()
        try:
            action()
        except fmpy.fmi1.FMICallException as error:
            assert error.status >= fmi2.fmi2Error
            return "\n".join(self.messages)
        raise AssertionError("the call did not fail")


COMMAND = [sys.executable, "-m", "fmusmith_harness"]


def command(*arguments):
    """Runs `fmusmith` in this process; gives its exit status and all that it printed."""
    from fmusmith_harness.cli import main

    printed = io.StringIO()
    with mock.patch("sys.argv", ["fmusmith", *map(str, arguments)]), redirect_stdout(printed), redirect_stderr(printed):
        try:
            main()
        except SystemExit as end:
            return end.code, printed.getvalue()
    raise AssertionError("the command gave no exit status")


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


@contextmanager
def installed(folder):
    """What `pip install -e` does for the package in this folder, for as long as the block lasts."""
    from fmusmith_harness import plugins

    project = tomllib.loads((folder / "pyproject.toml").read_text("utf-8"))["project"]
    (record := folder / f"{project['name']}-1.dist-info").mkdir()
    (record / "METADATA").write_text(f"Name: {project['name']}\nVersion: 1\n")
    entries = configparser.ConfigParser()
    entries.read_dict(project["entry-points"])
    with (record / "entry_points.txt").open("w") as stream:
        entries.write(stream)
    importlib.invalidate_caches()
    plugins.installed.cache_clear()
    try:
        with mock.patch("sys.path", [str(folder), *sys.path]):
            yield
    finally:
        shutil.rmtree(record)
        plugins.installed.cache_clear()
        for name in [name for name in sys.modules if name.partition(".")[0] == project["name"]]:
            del sys.modules[name]
