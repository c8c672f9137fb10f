"""The studio with 300 obstacles and 721 beams: whether it keeps real time, and how soon a click is answered."""

import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from benchmarks.timing import Row, duration
from fmusmith_harness import Scenario
from fmusmith_models.quad.maps import random_field

OBSTACLES, BEAMS, CLICKS, SECONDS = 300, 721, 20, 15
WINDOW = {"width": 1280, "height": 720}
# From the click's own time stamp to the change of the page that answers it, by the page's clock.
WATCH = """word => { window.answered = new Promise(done => addEventListener("click", click => {
    const observer = new MutationObserver(() => {
        if (!document.querySelector("[data-part=status]").textContent.includes(word)) return
        observer.disconnect()
        done((performance.now() - click.timeStamp) / 1000)
    })
    observer.observe(document.body, {subtree: true, childList: true})
}, {once: true, capture: true})) }"""
# The clock and the time shown, at each change of it.
FOLLOW = """seconds => new Promise(done => {
    const seen = [], observer = new MutationObserver(() => {
        const shown = +document.querySelector("[data-part=status]").textContent.match(/t = (\\S+)/)[1]
        if (shown != seen.at(-1)?.[1]) seen.push([performance.now() / 1000, shown])
    })
    observer.observe(document.body, {subtree: true, childList: true})
    setTimeout(() => { observer.disconnect(); done(seen) }, 1000 * seconds)
})"""
# The page does all its own work, and only the pixels, which are a graphics card's job, are left out.
NO_PIXELS = """const gl = WebGL2RenderingContext.prototype
gl.clear = gl.drawArrays = gl.drawElements = gl.drawArraysInstanced = gl.drawElementsInstanced = () => {}"""


def measure() -> list[Row]:
    if not (chromium := shutil.which("chromium")):
        return [Row("studio", "not measured: chromium is not on PATH")]
    rows = []
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        _write_scenario(Path(folder))
        for name, script in (("3D drawn in software", ""), ("3D pixels left out", NO_PIXELS)):
            with (
                _studio(folder) as url,
                playwright.chromium.launch(executable_path=chromium, args=["--enable-unsafe-swiftshader"]) as browser,
            ):
                page = browser.new_page(viewport=WINDOW)
                page.set_default_timeout(120_000)
                page.add_init_script(script)
                page.goto(url)
                rows += _rows(page, f"studio, {OBSTACLES} obstacles, {BEAMS} beams, {name}")
    return rows


def _write_scenario(folder: Path) -> None:
    field = random_field(seed=1, count=OBSTACLES, gap=3.0, border=(250.0, 250.0)).save(folder / "map.toml")
    Scenario.load("quad-field").changed({"laser.beams": BEAMS, "navigator.beams": BEAMS}, map=field).save(
        folder / "a.toml"
    )


@contextmanager
def _studio(folder: str) -> Iterator[str]:
    command = [sys.executable, "-m", "fmusmith_harness", "studio", "a.toml", "--port", "0"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"http://[\d.:]+", process.stdout.readline())[0]
        finally:
            process.terminate()


def _rows(page: Page, name: str) -> list[Row]:
    def answer(button: str, word: str) -> float:
        page.evaluate(WATCH, word)
        page.get_by_role("button", name=button, exact=True).click()
        return float(page.evaluate("answered"))

    answer("Start", "Running")
    time.sleep(2)
    clock, shown = zip(*page.evaluate(FOLLOW, SECONDS))
    delays = []
    for _ in range(CLICKS // 2):
        delays += [answer("Pause", "Paused"), answer("Resume", "Running")]
        time.sleep(0.5)
    pace = f"{statistics.linear_regression(clock, shown).slope:.3f}, shown {len(clock) / SECONDS:.1f} times a second"
    delay = f"median {duration(statistics.median(delays))}, longest {duration(max(delays))}"
    return [
        Row(f"{name}: simulated seconds a second", pace, target="1"),
        Row(f"{name}: answer to a click in a run", delay, target="200 ms" + ", **missed**" * (max(delays) > 0.2)),
    ]
