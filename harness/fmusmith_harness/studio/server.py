"""viser on loopback, closed to every page but its own."""

import io
import math
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from http import HTTPStatus
from typing import Any
from unittest.mock import patch
from urllib.parse import parse_qs

import viser
from websockets.asyncio import server as websockets
from websockets.http11 import Request, Response

from fmusmith.support.errors import InputError

HOST, FIRST_PORT = "127.0.0.1", 8080
# Other keys, such as ?websocket= and ?playbackPath=, would let a link choose what the page executes.
HARMLESS_QUERIES = {"fixedDpr", "showStats"}
HEADERS = {
    "Content-Security-Policy": "default-src 'self' 'unsafe-inline' 'unsafe-eval' blob: data:; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cache-Control": "no-store",
}
# Seconds without a page after which the studio ends: time to begin a reload, and time to finish one.
CLOSED_GRACE, LOADING_GRACE = 3.0, 60.0


class Server(viser.ViserServer):
    def __init__(self, port: int) -> None:
        # Were it renamed, the override below would no longer stop the tunnel.
        if not hasattr(viser.ViserServer, "request_share_url"):
            raise _cannot_be_closed()
        self._pages: set[websockets.ServerConnection] = set()
        self._wanted_until = self._seen_at = -math.inf
        self._serve = websockets.serve
        # viser accepts every origin and has no hook for it, so its one call to websockets is wrapped.
        with patch.object(websockets, "serve", side_effect=self._guarded) as guard, redirect_stdout(io.StringIO()):
            super().__init__(HOST, port, verbose=False)
        if not guard.called:
            self.stop()
            raise _cannot_be_closed()

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.get_port()}"

    @property
    def is_abandoned(self) -> bool:
        """Whether it has had a page, and the last one is closed."""
        deadline = max(self._seen_at + CLOSED_GRACE, self._wanted_until)
        return not self._pages and self._seen_at > -math.inf and time.monotonic() > deadline

    def request_share_url(self, verbose: bool = True) -> None:
        """viser would open a tunnel to the internet."""

    def _guarded(self, handler: Any, *arguments: Any, process_request: Any, **options: Any) -> websockets.serve:
        async def counted(connection: websockets.ServerConnection) -> None:
            self._pages.add(connection)
            self._wanted_until = -math.inf
            try:
                await handler(connection)
            finally:
                self._seen_at = time.monotonic()
                self._pages.remove(connection)

        def screened(connection: websockets.ServerConnection, request: Request) -> Response | None:
            if not _is_own(request, connection.local_address[1]):
                return connection.respond(HTTPStatus.FORBIDDEN, f"The studio answers only its own page, {self.url}\n")
            response: Response | None = process_request(connection, request)
            if response:
                response.headers.update(HEADERS)
                if response.status_code == HTTPStatus.OK:
                    self._wanted_until = time.monotonic() + LOADING_GRACE
            return response

        return self._serve(counted, *arguments, process_request=screened, **options)


def _cannot_be_closed() -> InputError:
    return InputError(f"viser {viser.__version__} cannot be closed to other pages; install viser 1.1")


def _is_own(request: Request, port: int) -> bool:
    """The Host stops a name that was rebound to loopback, and the Origin a page from anywhere else."""
    hosts, origins = (request.headers.get_all(name) for name in ("Host", "Origin"))
    if hosts not in ([f"{HOST}:{port}"], [f"localhost:{port}"]):
        return False
    if parse_qs(request.path.partition("?")[2], keep_blank_values=True).keys() - HARMLESS_QUERIES:
        return False
    return origins == [f"http://{hosts[0]}"] or not (origins or "Upgrade" in request.headers)


@contextmanager
def serving(port: int | None) -> Iterator[Server]:
    if port:
        # viser would silently take the next one.
        try:
            socket.create_server((HOST, port)).close()
        except OSError:
            raise InputError(f"port {port} is taken or reserved; give another with --port, or leave it out") from None
    server = Server(FIRST_PORT if port is None else port)
    try:
        yield server
    finally:
        with redirect_stdout(io.StringIO()):
            server.stop()
