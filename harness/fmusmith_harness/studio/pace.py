"""Keeps the studio from sending pictures faster than its page can draw them, which would delay every answer."""

import threading
from contextlib import suppress

import viser

LONGEST_WAIT = 2.0


class Pace:
    def __init__(self, server: viser.ViserServer) -> None:
        self.server = server
        self._waiting: threading.Thread | None = None

    @property
    def is_ready(self) -> bool:
        return not (self._waiting and self._waiting.is_alive())

    def mark(self) -> None:
        """Not ready again until the page that was used last has taken in all that was sent so far."""
        self.server.flush()
        if self.is_ready and (clients := self.server.get_clients().values()):
            client = max(clients, key=lambda client: client.camera.update_timestamp)
            self._waiting = threading.Thread(target=_round_trip, args=(client,), daemon=True)
            self._waiting.start()


def _round_trip(client: viser.ClientHandle) -> None:
    # viser has no acknowledgement, but the page answers this question in its turn.
    with suppress(RuntimeError, TimeoutError):
        client.local_storage.get_item("pace", timeout=LONGEST_WAIT)
