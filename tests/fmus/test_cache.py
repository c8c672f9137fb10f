"""The cache never gives a stale FMU: each computes what `simulate` computes at the time of its build."""

import dataclasses
import functools
import importlib
import os
import py_compile
import sys
import threading

import numba
import numpy as np
import pytest
from scipy.interpolate import CubicSpline

import fmusmith
from fmusmith import Algorithm, Option, Output, every
from fmusmith.export.fingerprint import fingerprint
from fmusmith_models.blocks import Pid
from support import Fmu, built

MODEL = """
import os
import numpy as np
from pathlib import Path
from fmusmith import *
{head}

class Gain({base}):
    y = Output()
    {attribute}

    @every(1.0)
    def sample(self):
        self.y = {expression}
"""


def source(expression, head="", attribute="", base="Algorithm"):
    return MODEL.format(expression=expression, head=head, attribute=attribute, base=base)


def output(model, backend, **settings):
    return Fmu(model, backend, **settings).start().step(1.0)["y"]


@pytest.fixture
def imported(tmp_path, monkeypatch):
    """Writes modules, and imports the last as a notebook would; those under site-packages count as installed."""
    for folder in (tmp_path, tmp_path / "site-packages"):
        folder.mkdir(exist_ok=True)
        monkeypatch.syspath_prepend(folder)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for name, module in list(sys.modules.items()):
            if str(getattr(module, "__file__", "")).startswith(str(tmp_path)):
                del sys.modules[name]

    def write_and_import(files):
        forget()
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        importlib.invalidate_caches()
        return importlib.import_module(name.removesuffix(".py").removesuffix("/__init__"))

    yield write_and_import
    forget()


class Settings:
    def __init__(self, gain):
        self.gain = gain

    def __call__(self, x):
        return self.gain * x


@dataclasses.dataclass
class Quiet:
    gain: float = dataclasses.field(repr=False)


def scaled(gain, x):
    return gain * x


def with_attribute(gain):
    def law():
        return law.gain

    law.gain = gain
    return law


def ring(gain):
    members = [gain]
    members.append(members)
    return members


KINDS = {
    "object": Settings,
    "dataclass": Quiet,
    "bound method": lambda gain: Settings(gain).__call__,
    "closure": lambda gain: lambda x: gain * x,
    "default": lambda gain: lambda x, gain=gain: gain * x,
    "keyword default": lambda gain: lambda x, *, gain=gain: gain * x,
    "function attribute": with_attribute,
    "partial": lambda gain: functools.partial(scaled, gain),
    "memoised": lambda gain: functools.cache(lambda x: gain * x),
    "vectorised": lambda gain: np.vectorize(lambda x: gain * x),
    "jitted": lambda gain: numba.njit(lambda x: gain * x),
    "ufunc": lambda gain: numba.vectorize(lambda x: gain * x),
    "class": lambda gain: type("Made", (), {"gain": gain}),
    "inherited": lambda gain: type("Made", (type("Base", (), {"gain": gain}),), {}),
    "property": lambda gain: type("Made", (), {"gain": property(lambda self: gain)})(),
    "spline": lambda gain: CubicSpline([0, 1, 2], [0, gain, 0]),
    "middle of many objects": lambda gain: np.array([*[0] * 2000, gain, *[0] * 2000], object),
    "mask": lambda gain: np.ma.array([2, 3], mask=[gain == 2, gain == 3]),
    "set": lambda gain: {Settings(gain)},
    "generator of random numbers": lambda gain: np.random.default_rng(int(gain)),
    "ring": ring,
}


@pytest.mark.parametrize("make", KINDS.values(), ids=KINDS)
def test_values_of_any_kind_are_told_apart_by_their_contents_alone(make):
    assert fingerprint(make(2.0)) == fingerprint(make(2.0)) != fingerprint(make(3.0))


def test_what_does_not_tell_its_contents_is_never_taken_for_the_same():
    opaque = Settings(threading.Lock())
    assert fingerprint(opaque) != fingerprint(opaque)


class Applies(Algorithm):
    law = Option(None)
    y = Output()

    @every(1.0)
    def sample(self):
        self.y = self.law(1.0)


@pytest.mark.parametrize("kind", ["object", "closure", "spline"])
def test_an_option_of_other_contents_gives_another_python_fmu(kind):
    assert [output(Applies, "python", law=KINDS[kind](gain)) for gain in (2.0, 3.0)] == pytest.approx([2, 3])


@pytest.mark.parametrize(
    ("expression", "head", "helper"),
    [
        ("library.K[0]", "import library", "import numpy as np\nK = np.array([{}])"),
        ("f()", "from library import f", "import numba\nK = {}\n@numba.njit\ndef f(): return K"),
        ("library.Data.k", "import library", "class Base:\n    k = {}\nclass Data(Base): pass"),
        ("f(1.0)", "from library import f", "import numba\n@numba.vectorize\ndef f(x): return {} * x"),
    ],
)
def test_a_native_fmu_gets_a_new_key_when_an_installed_module_changes(imported, expression, head, helper):
    def key(gain):
        model = imported({"site-packages/library.py": helper.format(gain), "gains.py": source(expression, head)})
        return fingerprint(model.Gain.sample, depth="compiled")

    assert key(2.0) == key(2.0) != key(3.0)


def test_a_native_fmu_follows_a_function_given_as_an_option_and_the_constants_of_nested_classes(imported):
    helper = "class Base:\n    class Motor:\n        k = 2.0\nclass Data(Base): pass"
    text = source("self.law(helper.Data.Motor.k)", "import helper", "law = Option(lambda x: 10 * x)")
    model = imported({"helper.py": helper, "gains.py": text})
    assert output(model.Gain, "native") == 20
    model.helper.Base.Motor.k = 3.0
    assert output(model.Gain, "native") == 30


def test_a_native_fmu_has_an_installed_modules_constant_as_it_is_now(imported, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site-packages"), prepend=os.pathsep)
    model = imported({"site-packages/library.py": "K = 2.0", "gains.py": source("library.K", "import library")})
    assert output(model.Gain, "native") == 2
    model.library.K = 3.0
    assert output(model.Gain, "native") == 3


@pytest.mark.parametrize(
    ("expression", "change"),
    [
        ("K", "model.K = 3.0"),
        ("self.k", "model.Gain.k = 3.0"),
        ("TABLE['k'][0]", "model.TABLE['k'][0] = 3.0"),
        ("helper.CONFIG.k", "model.helper.CONFIG.k = 3.0"),
        ("helper.f()", "model.helper.f = lambda: 3.0"),
        ("helper.f()", "model.helper.f.__defaults__ = (3.0,)"),
        ("getattr(helper, 'na' + str(K)[:0] + 'me')", "model.helper.name = 3.0"),
        ("getattr(helper.f, 'k', 2.0)", "model.helper.f.k = 3.0"),
        ("len(WORD)", "model.WORD = 'abc'"),
    ],
)
def test_a_python_fmu_has_the_modules_as_they_are_now(imported, expression, change):
    helper = "import types\nCONFIG = types.SimpleNamespace(k=2.0)\nname = 2.0\ndef f(k=2.0): return k"
    head = "import helper\nK, WORD, TABLE = 2.0, 'ab', {'k': np.array([2.0])}"
    model = imported({"helper.py": helper, "gains.py": source(expression, head, "k = 2.0")})
    assert output(model.Gain, "python") == 2
    exec(change)
    assert output(model.Gain, "python") == fmusmith.simulate(model.Gain, 1, 1)["y"][-1] == 3


def test_a_python_fmu_makes_its_own_locks_and_pools_and_refuses_a_change_that_it_cannot_carry(imported):
    head = (
        "import concurrent.futures, logging, threading\n"
        "POOL, LOG = concurrent.futures.ThreadPoolExecutor(1), logging.getLogger(__name__)\n"
        "SHARED = {'lock': threading.Lock(), 'k': 2.0}"
    )
    model = imported({"gains.py": source("LOG.debug('') or POOL.submit(SHARED.get, 'k').result()", head)})
    assert output(model.Gain, "python") == 2
    model.SHARED["k"] = 3.0
    with pytest.raises(fmusmith.InputError, match="gains.SHARED has changed since its module was imported"):
        built(model.Gain, "python")


def test_a_number_from_the_environment_is_that_of_the_build(imported, monkeypatch):
    fmus = []
    for gain in ("2", "3"):
        monkeypatch.setenv("GAIN", gain)
        fmus.append(built(imported({"gains.py": source("K", "K = float(os.getenv('GAIN', 0))")}).Gain, "python"))
    monkeypatch.delenv("GAIN")
    assert [output(fmu, "python") for fmu in fmus] == [2, 3]


def test_code_that_is_older_than_its_file_is_not_built_from_that_file(imported, tmp_path):
    model = imported({"gains.py": source("2.0")})
    (tmp_path / "gains.py").write_text("# A remark changes nothing.\n" + source("2.0"))
    assert output(model.Gain, "python") == 2
    (tmp_path / "gains.py").write_text(source("3.0"))
    with pytest.raises(fmusmith.InputError, match=r"gains.py:\d+: sample was edited after gains was imported; call"):
        built(model.Gain, "python")
    assert output(importlib.reload(model).Gain, "python") == 3


def test_bytecode_that_python_cached_hides_no_edit(tmp_path):
    (tmp_path / "gains.py").write_text(source("helper.K", "import helper", base="Model"))
    (helper := tmp_path / "helper.py").write_text("K = 2.0")
    os.utime(helper, (1e9, 1e9))
    py_compile.compile(helper)
    helper.write_text("K = 3.0")
    os.utime(helper, (1e9, 1e9))
    assert output(f"{tmp_path}/gains.py:Gain", "python") == 3


def test_a_package_that_follows_from_its_source_is_traced_again_only_when_it_changes(imported, tmp_path, monkeypatch):
    def package(gain):
        return {"plant/__init__.py": source("K", f"FOLLOWS_FROM_SOURCE = True\nK = {gain}", base="Model")}

    old = imported(package(2.0))
    # The file changes before the first build of the class that was read from it.
    (tmp_path / "plant" / "__init__.py").write_text(*package(3.0).values())
    assert output(old.Gain, "python") == 2
    new = imported(package(3.0))
    assert output(new.Gain, "python") == 3
    new.K = 4.0
    assert output(new.Gain, "python") == 4
    monkeypatch.setattr("fmusmith.tracing.assemble.assemble", None)
    assert output(new.Gain, "python") == 4


def test_a_bundled_model_follows_a_changed_class_attribute(monkeypatch):
    plain = built(Pid, "python")
    monkeypatch.setattr(Pid, "max_step", 1e-3)
    assert built(Pid, "python") != plain
