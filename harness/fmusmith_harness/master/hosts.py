"""Calls the methods of an object that may hang or crash, without sharing its fate."""

import importlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

POLL = 0.05
# Gives a reason to stop waiting, or None.
Patience = Callable[[], str | None]


class Lost(Exception):
    """The object crashed or was given up, and takes no more calls."""


class Host:
    """Runs the object in the caller's own thread."""

    is_lost = False

    def __init__(self, target: Any) -> None:
        self.target = target

    def call(self, method: str, *arguments: Any, patience: Patience = lambda: None) -> Any:
        return getattr(self.target, method)(*arguments)

    def close(self) -> None:
        pass


def _answer(target: Any, request: tuple[str, tuple[Any, ...]]) -> tuple[bool, Any]:
    try:
        return True, getattr(target, request[0])(*request[1])
    except Exception as error:
        return False, error


class _Remote(Host):
    def __init__(self) -> None:
        self.answers: queue.SimpleQueue[tuple[bool, Any]] = queue.SimpleQueue()

    def send(self, request: tuple[str, tuple[Any, ...]]) -> None:
        raise NotImplementedError

    def call(self, method: str, *arguments: Any, patience: Patience = lambda: None) -> Any:
        self.send((method, arguments))
        while True:
            try:
                succeeded, answer = self.answers.get(timeout=POLL)
            except queue.Empty:
                if not (reason := patience()):
                    continue
                succeeded, answer = False, Lost(reason)
            if succeeded:
                return answer
            if isinstance(answer, Lost):
                self.is_lost = True
                self.close()
            raise answer


class ThreadHost(_Remote):
    """Starts at once and lets a debugger in, but can only be abandoned, not stopped."""

    def __init__(self, target: Any) -> None:
        super().__init__()
        self.requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
        threading.Thread(target=self._serve, args=(target,), daemon=True).start()

    def _serve(self, target: Any) -> None:
        for request in iter(self.requests.get, None):
            self.answers.put(_answer(target, request))

    def send(self, request: tuple[str, tuple[Any, ...]]) -> None:
        self.requests.put(request)

    def close(self) -> None:
        self.requests.put(None)


class ProcessHost(_Remote):
    """Makes `cls()` in a new interpreter, which ends when this one does."""

    def __init__(self, cls: type) -> None:
        super().__init__()
        command = [sys.executable, "-P", "-m", __name__, cls.__module__, cls.__name__]
        # The work is many small arrays, for which a pool of BLAS threads only costs start-up time.
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, start_new_session=True
        )
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        assert self.process.stdout
        with self.process.stdout as stream:
            _forward(stream, self.answers.put)
        code = self.process.wait()
        how = signal.strsignal(-code) if code < 0 else f"exit status {code}"
        self.answers.put((False, Lost(f"it crashed ({how}); report this to its maker, with `fmusmith check`")))

    def send(self, request: tuple[str, tuple[Any, ...]]) -> None:
        assert self.process.stdin
        # If the process is gone, the listener says so.
        with suppress(OSError):
            self.process.stdin.write(pickle.dumps(request))
            self.process.stdin.flush()

    def close(self) -> None:
        assert self.process.stdin
        self.process.kill()
        self.process.wait()
        with suppress(OSError):
            self.process.stdin.close()


def _forward(stream: IO[bytes], deliver: Callable[[Any], None]) -> None:
    with suppress(EOFError, pickle.UnpicklingError, OSError):
        while True:
            deliver(pickle.load(stream))


def _serve(module: str, name: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # An FMU may print, or read, and must not meet the messages.
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    target = getattr(importlib.import_module(module), name)()
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def listen() -> None:
        try:
            _forward(incoming, requests.put)
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        answer = _answer(target, requests.get())
        sys.stdout.flush()
        outgoing.write(pickle.dumps(answer))
        outgoing.flush()


if __name__ == "__main__":
    _serve(*sys.argv[1:])
