"""Runs the examples, and the code in the README and the manual."""

import re
import runpy
import shlex
import shutil
from contextlib import ExitStack

import matplotlib
import pytest

from fmusmith.native import zig
from support import ROOT, command, installed

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    """Builds are for the host alone here; tests/importers covers the other platforms."""
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("fmusmith.building.platforms_of", lambda target: zig.platforms_of(target) and [zig.host()])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples_run_and_its_links_lead_somewhere(page, tmp_path, request):
    request.addfinalizer((packages := ExitStack()).close)
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", text):
        assert (page.parent / target).exists(), target
    for language, code in BLOCK.findall(text):
        if named := re.match(r"# (\S+\.(?:py|toml|csv))\n", code):
            (tmp_path / named[1]).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / named[1]).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(compile(code, page, "exec"), namespace)
        elif language == "sh":
            if code.startswith("pip install -e .\n") and (tmp_path / "pyproject.toml").exists():
                packages.enter_context(installed(tmp_path))
            for line in re.findall(r"^fmusmith (?!studio)(.*)", code.replace("\\\n", " "), re.MULTILINE):
                status, printed = command(*shlex.split(line, comments=True))
                assert status == int((re.findall(r"# exits? with (\d)", line) or [0])[0]), printed


@pytest.mark.parametrize("example", sorted((ROOT / "examples").glob("*.*")), ids=lambda path: path.name)
def test_an_example_runs(example, tmp_path):
    """Each script asserts its own result, and each scenario has checks."""
    shutil.copytree(ROOT / "examples", tmp_path, dirs_exist_ok=True)
    if example.suffix == ".py":
        assert runpy.run_path(example.name, run_name="__main__")["__doc__"]
    else:
        status, printed = command("sweep" if "[sweep]" in example.read_text() else "run", example.name)
        assert status == 0, printed
