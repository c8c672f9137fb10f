"""Each ends the studio, with unsaved work and a vendor's FMU that hangs in a child process."""

import signal
from pathlib import Path

import pytest
from playwright.sync_api import expect

from fmusmith_harness import Scenario

HANG = 2


@pytest.fixture
def hung(studio, request):
    studio.open(getattr(request, "param", "vendor.toml"))
    studio.type({"fault": HANG})
    studio.choose("Speed", "Flat out")
    studio.press("Start")
    studio.says("Running")
    tasks = Path(f"/proc/{studio.process.pid}/task")
    children = [pid for task in tasks.glob("*/children") for pid in task.read_text().split()]
    assert children
    yield studio
    assert not any(Path(f"/proc/{pid}").exists() for pid in children)


def saved_fault(path):
    return Scenario.load(path).components["vendor"].parameters["fault"]


def test_req23_quit_asks_about_unsaved_work(hung):
    hung.press("Quit")
    hung.press("Save as vendor.toml")
    hung.press("Replace")
    expect(hung.page.get_by_text("The studio has ended")).to_be_visible()
    assert hung.process.wait(60) == 0
    assert saved_fault(hung.folder / "vendor.toml") == HANG


@pytest.mark.parametrize("hung", ["packed.ssp"], indirect=True)
def test_a_reload_loses_nothing_and_closing_its_page_ends_it(hung):
    hung.load()
    hung.says("packed · unsaved changesRunning")
    hung.page.close()
    assert hung.process.wait(60) == 0
    assert saved_fault(hung.folder / "packed-unsaved.ssp") == HANG


def test_ctrl_c_ends_it_and_says_where_the_work_is(hung):
    (hung.folder / "vendor-unsaved.toml").write_text("# from an earlier day")
    hung.process.send_signal(signal.SIGINT)
    assert hung.process.wait(60) == 130
    assert "vendor-unsaved-2.toml" in hung.process.stdout.read()
    assert saved_fault(hung.folder / "vendor-unsaved-2.toml") == HANG
