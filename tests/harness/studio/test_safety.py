import re
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import viser

from fmusmith import InputError
from fmusmith_harness.studio.folder import Folder
from support import command

CONNECTS = """([url, protocol]) => new Promise(answer => {
    const socket = new WebSocket(url, [protocol])
    socket.onopen = () => { answer(true); socket.close() }
    socket.onerror = () => answer(false)
})"""


class Blank(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b"<p>Another site</p>")

    def log_message(self, *_):
        pass


@pytest.fixture
def other(studio):
    """A page of another origin, in the same browser."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Blank) as server, studio.page.context.browser.new_page() as page:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        page.goto(f"http://127.0.0.1:{server.server_port}")
        yield page
        server.shutdown()


def connects(page, url):
    return page.evaluate(CONNECTS, [url.replace("http", "ws"), f"viser-v{viser.__version__}"])


def test_only_the_studios_own_page_opens_its_websocket(studio, other):
    assert connects(studio.page, studio.url)
    assert not connects(other, studio.url)
    rebound = studio.url.replace("127.0.0.1", "rebound.test")
    assert not connects(other, rebound)
    # Once its name leads to loopback, a site's origin and the Host agree.
    assert other.goto(rebound).status == 403
    assert not connects(other, rebound)


def test_another_page_can_neither_frame_the_studio_nor_choose_what_it_loads(studio, other):
    mock = other.url
    with other.expect_console_message(lambda line: "frame-ancestors" in line.text):
        other.set_content(f'<iframe src="{studio.url}"></iframe>')
    for query in (f"websocket={mock.replace('http', 'ws')}", f"playbackPath={mock}"):
        assert other.goto(f"{studio.url}/?{query}").status == 403


def test_the_page_asks_for_nothing_from_elsewhere_and_offers_no_sharing(yard):
    yard.press("Step")
    yard.says("Paused")
    own = re.escape(yard.url.removeprefix("http"))
    assert yard.requests and [url for url in yard.requests if not re.match(rf"(http|ws){own}/|blob:|data:", url)] == []
    # A request that the page's policy had stopped would be reported here.
    assert [error for error in yard.errors if "passive event listener" not in error] == []
    assert yard.page.locator(".tabler-icon-share").count() == 0


def test_nothing_is_written_outside_the_folder(arm):
    outside = arm.folder.parent
    (arm.folder / "link").symlink_to(outside)
    arm.type({"rate [rad/s] ↻": "../numbers.csv"})
    arm.tells("write a number")
    arm.press("Step")
    arm.says("Paused")
    arm.tab("Files")
    arm.type({"File name": "../out.toml", "Results folder": "link/results"}, enter=False)
    arm.press("Save")
    arm.tells('"../out" is not inside')
    arm.press("Export CSV and .mat")
    arm.tells('"link/results" is not inside')
    assert list(outside.iterdir()) == [arm.folder]


@pytest.mark.parametrize(
    "lines",
    [
        'components.a = "../model.py:A"',
        'components.a = "link/a.fmu"',
        'components.a = { model = "a.fmu", parameters.table = "../table.csv" }',
        'components.a = "a.fmu"\ninputs."a.u".file = "../u.csv"',
        'components.a = "a.fmu"\nchecks = [{ expression = "a.y", reference = "../y.csv" }]',
        'components.a = "a.fmu"\nmap = "../map.toml"',
        'components.a = "a.fmu"\nmap = "trees.toml"',
    ],
)
def test_a_scenario_that_needs_a_file_outside_is_opened_only_from_the_command_line(tmp_path, lines):
    (root := tmp_path / "project").mkdir()
    (root / "link").symlink_to(tmp_path)
    (root / "trees.toml").write_text('table = { file = "../trees.csv" }')
    (root / "a.toml").write_text(f"stop = 1\nstep = 0.1\n{lines}")
    folder = Folder(root)
    with pytest.raises(InputError, match="start the studio in a folder that holds both"):
        folder.open("a.toml")
    assert folder.admit(str(root / "a.toml")) == folder.open("a.toml")


def test_a_taken_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        status, printed = command("studio", "--port", port := taken.getsockname()[1])
    assert status == 2 and f"port {port} is taken" in printed


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "viser", None)
    status, printed = command("studio")
    assert status == 2 and 'pip install "fmusmith[studio]"' in printed


def test_the_studio_does_not_start_on_a_viser_whose_tunnel_it_cannot_close(monkeypatch):
    monkeypatch.delattr(viser.ViserServer, "request_share_url")
    status, printed = command("studio", "--no-browser")
    assert status == 2 and "cannot be closed" in printed
