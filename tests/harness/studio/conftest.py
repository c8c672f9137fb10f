"""One browser, and one studio that most tests share. Each opens its scenario afresh, as a user would."""

import re
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from fmusmith_harness import Scenario
from fmusmith_harness.planning.ssp_writer import write_ssp
from fmusmith_models.quad.maps import Map
from support import COMMAND

PATIENCE_MS = 120_000
expect.set_options(timeout=PATIENCE_MS)
# viser sends one message of a panel in 50 ms and drops all but the last of the rest. Timers fire in order, so two of
# the page's own outlast that on a machine of any speed.
OUTLAST_THROTTLE = "async () => { for (const _ of [1, 2]) await new Promise(done => setTimeout(done, 51)) }"
# The tests read the scene and not its pixels, which without a graphics card take most of the time.
NO_PIXELS = """const gl = WebGL2RenderingContext.prototype
gl.clear = gl.drawArrays = gl.drawElements = gl.drawArraysInstanced = gl.drawElementsInstanced = () => {}"""
STILL = """* { transition: none !important; animation: none !important; caret-color: transparent !important }
.mantine-Notifications-root * { pointer-events: none !important }"""
ON_SCREEN = """point => {
    const {camera, canvas, nodeRefFromName: nodes} = window.__viserMutable, box = canvas.getBoundingClientRect()
    const {x, y} = nodes["/world"].localToWorld(camera.position.clone().set(...point)).project(camera)
    return [box.left + box.width * (1 + x) / 2, box.top + box.height * (1 - y) / 2]
}"""
PROPERTY = """([name, key]) => {
    const value = window.__viserSceneTree.getState()[name]?.message.props[key]
    return value ? Array.from(value) : []
}"""


class Studio:
    """The command and its page, with what a user can do there."""

    def __init__(self, process, url, folder):
        self.process, self.url, self.folder = process, url, folder
        self.requests, self.errors, self.saves, self.is_saved = [], [], 0, False

    def visit(self, context):
        context.on("request", lambda request: self.requests.append(request.url))
        self.page = context.new_page()
        self.page.on("websocket", lambda socket: self.requests.append(socket.url))
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("console", lambda line: line.type == "error" and self.errors.append(line.text))
        self.page.add_init_script(NO_PIXELS)
        self.load()

    def load(self):
        self.page.goto(f"{self.url}/?fixedDpr=0.1")
        self.page.add_style_tag(content=STILL)
        expect(self.button("Quit")).to_be_visible()

    def button(self, name):
        return self.page.locator("button").get_by_text(name, exact=True)

    def part(self, name):
        return self.page.locator(f"[data-part={name}]")

    def field(self, label):
        row = self.page.locator("label:visible").get_by_text(label, exact=True).locator("xpath=../../..")
        return row.locator("input:visible")

    def settle(self):
        self.page.evaluate(OUTLAST_THROTTLE)

    def press(self, name):
        self.button(name).click()
        self.settle()

    def tab(self, name):
        self.page.locator("[role=tab]").get_by_text(name, exact=True).click()

    def choose(self, label, option):
        self.field(label).click()
        self.page.locator("[role=option]:visible").get_by_text(option, exact=True).click()
        self.settle()

    def type(self, texts, *, enter=True):
        for label, text in texts.items():
            self.field(label).fill(str(text))
            self.settle()
        if enter:
            self.page.keyboard.press("Enter")
            self.settle()

    def says(self, text):
        expect(self.part("status")).to_contain_text(text)

    def tells(self, text):
        expect(self.page.locator("[role=alert]").filter(has_text=text).last).to_be_visible()

    @property
    def time(self):
        return float(re.search(r"t = (\S+) s", self.part("status").inner_text())[1])

    def until(self, condition):
        for _ in range(PATIENCE_MS // 100):
            if condition():
                return
            self.settle()
        raise AssertionError("waited in vain")

    def open(self, name):
        """Whatever was open is discarded, unless it is this scenario and untouched."""
        is_saved, self.is_saved = self.is_saved, False
        if not is_saved and self.part("status").all_text_contents() == [f"{name.removesuffix('.toml')}Ready"]:
            self.page.locator("[role=tab]").get_by_text(re.compile("^(Map|Parameters)$")).first.click()
            return
        if self.part("status").count():
            self.tab("Files")
        self.page.evaluate("document.querySelector('[data-part=status]')?.setAttribute('data-old', '')")
        self.choose("Scenario", name)
        self.press("Open")
        opened = self.page.locator("[data-part=status]:not([data-old])").filter(has_text="Ready")
        expect(opened.or_(self.button("Discard"))).to_be_visible()
        if self.button("Discard").count():
            self.press("Discard")
        expect(opened).to_be_visible()

    def run(self):
        self.choose("Speed", "Flat out")
        self.press("Start")
        self.says("Finished")

    def saved(self):
        """The set-up, as the files that Save writes."""
        self.saves, self.is_saved = self.saves + 1, True
        self.tab("Files")
        self.type({"File name": (name := f"saved/{self.saves}.toml")}, enter=False)
        self.press("Save")
        self.tells(name)
        scenario = Scenario.load(self.folder / name)
        return scenario, (path := scenario.plugin_files.get("map")) and Map.load(path)

    def exported(self):
        self.saves += 1
        self.tab("Files")
        self.type({"Results folder": (name := f"results/{self.saves}")}, enter=False)
        self.press("Export CSV and .mat")
        self.tells(f"{name}:")
        return self.folder / name

    def rows(self, part):
        lines = self.part(part).locator("tbody tr").all_inner_texts()
        return np.array([line.split() for line in lines], dtype=float)

    def drawn(self, node, key):
        return np.reshape(self.page.evaluate(PROPERTY, [f"/world/{node}", key]), (-1, 3))

    def placed(self, node):
        return np.array(
            self.page.evaluate("n => __viserMutable.nodeRefFromName[n].position.toArray()", f"/world/{node}")
        )

    def on_screen(self, x, y, z=0.0):
        return np.array(self.page.evaluate(ON_SCREEN, [x, y, z]))

    def look_from_above(self):
        def is_square():
            origin, across, up = self.on_screen(0, 0), self.on_screen(40, 0), self.on_screen(0, 40)
            return abs(np.linalg.norm(across - origin) / np.linalg.norm(up - origin) - 1) < 0.005

        self.press("Top")
        self.until(is_square)

    def click(self, x, y):
        self.page.mouse.click(*self.on_screen(x, y))
        self.settle()

    def drag(self, start, end, key=None):
        mouse, keyboard = self.page.mouse, self.page.keyboard
        mouse.move(*self.on_screen(*start))
        if key:
            keyboard.down(key)
        mouse.down()
        mouse.move(*self.on_screen(*end), steps=3)
        self.settle()
        mouse.up()
        if key:
            keyboard.up(key)


@pytest.fixture(scope="package")
def running(browser, tmp_path_factory, vendor):
    """Gives the studio, and starts another when a test has ended it. The first starts with no scenario."""

    def current():
        if started and started[-1].process.poll() is None:
            return started[-1]
        stack.close()
        folder = tmp_path_factory.mktemp("studio") / "project"
        shutil.copytree(Path(__file__).with_name("files"), folder)
        shutil.copy(vendor, folder)
        write_ssp(Scenario.load(folder / "vendor.toml"), folder / "packed.ssp")
        command = [*COMMAND, "studio", *(["vendor.toml"] if started else []), "--port", "0"]
        process = stack.enter_context(subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True))
        stack.callback(process.terminate)
        started.append(Studio(process, re.search(r"http://[\d.:]+", process.stdout.readline())[0], folder))
        context = stack.enter_context(browser.new_context(viewport={"width": 1100, "height": 640}))
        context.set_default_timeout(PATIENCE_MS)
        started[-1].visit(context)
        return started[-1]

    started = []
    with ExitStack() as stack:
        yield current


@pytest.fixture
def studio(running):
    return running()


@pytest.fixture
def yard(studio):
    studio.open("yard.toml")
    return studio


@pytest.fixture
def arm(studio):
    studio.open("arm.toml")
    return studio
