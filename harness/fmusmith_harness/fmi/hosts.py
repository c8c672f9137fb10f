"""Calls the methods of an object that may hang or crash, without sharing its fate."""

import importlib
import multiprocessing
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


class Lost(Exception):
    """The object crashed or was given up, and takes no more calls."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)
        self.cause, self.remedy = cause, remedy

    def __str__(self) -> str:
        return f"{self.cause}; {self.remedy}" if self.remedy else self.cause


# Gives a reason to stop waiting, or None.
GiveUp = Callable[[], Lost | None]


class Host:
    """Runs the object in the caller's own thread."""

    is_lost = False

    def __init__(self, target: Any) -> None:
        self.target = target

    def call(self, method: str, *arguments: Any, give_up: GiveUp = lambda: None) -> Any:
        return getattr(self.target, method)(*arguments)

    def close(self) -> None:
        pass


def _answer(target: Any, request: tuple[str, tuple[Any, ...]]) -> tuple[bool, Any]:
    try:
        return True, getattr(target, request[0])(*request[1])
    except OSError as error:
        # On Windows, ctypes turns a crash into this error, with no code or with that of the processor's exception.
        is_crash = sys.platform == "win32" and (error.errno is None or (error.winerror or 0) < 0)
        return False, _crash(str(error).removeprefix("exception: ")) if is_crash else error
    except Exception as error:
        return False, error


def _crash(how: str | None) -> Lost:
    return Lost(f"it crashed ({how})", "report this to its maker, with `fmusmith check`")


class _Remote(Host):
    def __init__(self) -> None:
        self.answers: queue.SimpleQueue[tuple[bool, Any]] = queue.SimpleQueue()

    def send(self, request: tuple[str, tuple[Any, ...]]) -> None:
        raise NotImplementedError

    def call(self, method: str, *arguments: Any, give_up: GiveUp = lambda: None) -> Any:
        try:
            self.send((method, arguments))
            return self._wait(give_up)
        except (Lost, KeyboardInterrupt):
            # An answer that is still to come would be taken for that of the next call.
            self.is_lost = True
            self.close()
            raise

    def _wait(self, give_up: GiveUp) -> Any:
        while True:
            try:
                succeeded, answer = self.answers.get(timeout=POLL)
            except queue.Empty:
                if not (reason := give_up()):
                    continue
                succeeded, answer = False, reason
            if succeeded:
                return answer
            raise answer


class ThreadHost(_Remote):
    """Starts at once and lets a debugger in, but can only be abandoned, not stopped."""

    def __init__(self, target: Any) -> None:
        super().__init__()
        self.requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self.thread = threading.Thread(target=self._serve, args=(target,), daemon=True)
        self.thread.start()

    def _serve(self, target: Any) -> None:
        for request in iter(self.requests.get, None):
            self.answers.put(_answer(target, request))

    def send(self, request: tuple[str, tuple[Any, ...]]) -> None:
        self.requests.put(request)

    def close(self) -> None:
        self.requests.put(None)
        if not self.is_lost:
            self.thread.join(POLL)


class _Fork:
    """A copy of this process that serves `cls()`, with as much of Popen's interface as a host uses."""

    def __init__(self, cls: type) -> None:
        (request_out, request_in), (answer_out, answer_in) = os.pipe(), os.pipe()

        def serve() -> None:
            os.setsid()
            os.close(request_in)
            os.close(answer_out)
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            _serve(cls, request_out, answer_in)

        self.process = multiprocessing.get_context("fork").Process(target=serve, daemon=True)
        self.process.start()
        os.close(request_out)
        os.close(answer_in)
        self.stdin, self.stdout = os.fdopen(request_in, "wb"), os.fdopen(answer_out, "rb")
        self.kill, self.pid = self.process.kill, self.process.pid
        self._waiting = threading.Lock()

    def wait(self) -> int:
        with self._waiting:
            self.process.join()
            return self.process.exitcode or 0


def can_fork() -> bool:
    """Only with no other thread, which might hold a lock for ever in the copy."""
    return sys.platform == "linux" and threading.active_count() == 1 and not multiprocessing.current_process().daemon


class ProcessHost(_Remote):
    """Makes `cls()` in another process, which ends when this one does.

    A fork spares it half a second of imports, but shows it this process's modules, which a foreign FMU must not meet.
    """

    def __init__(self, cls: type, *, may_fork: bool = False) -> None:
        super().__init__()
        command = [sys.executable, "-P", "-c", f"import {__name__} as m; m.main()", cls.__module__, cls.__name__]
        # The work is many small arrays, for which a pool of BLAS threads only costs start-up time.
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
        pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process: Any = (
            _Fork(cls)
            if may_fork and can_fork()
            else subprocess.Popen(command, env=environment, start_new_session=True, **pipes)
        )
        # Started with the first call, so that several hosts can be forked one after another.
        self.listener = threading.Thread(target=self._listen, daemon=True)

    def _listen(self) -> None:
        with self.process.stdout as stream:
            _forward(stream, self.answers.put)
        # It is still there if what it sent could not be read.
        _end_group(self.process.pid)
        self.process.kill()
        code = self.process.wait()
        self.answers.put((False, _crash(signal.strsignal(-code) if code < 0 else f"exit status {code}")))

    def send(self, request: tuple[str, tuple[Any, ...]]) -> None:
        if self.listener.ident is None:
            self.listener.start()
        # If the process is gone, the listener says so.
        with suppress(OSError):
            self.process.stdin.write(pickle.dumps(request))
            self.process.stdin.flush()

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        with suppress(OSError):
            self.process.stdin.close()
        if self.listener.ident is None:
            self.process.stdout.close()
        else:
            self.listener.join(1.0)


def _end_group(leader: int) -> None:
    """With the programs that an FMU has started, such as a tool's server."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(leader, signal.SIGKILL)


def _forward(stream: IO[bytes], deliver: Callable[[Any], None]) -> None:
    with suppress(Exception):
        while True:
            deliver(pickle.load(stream))


def _serve(cls: type, reading: int, writing: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # An FMU may print, or read, and must not meet the messages.
    incoming, outgoing = os.fdopen(reading, "rb"), os.fdopen(writing, "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    target = cls()
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def listen() -> None:
        try:
            _forward(incoming, requests.put)
        finally:
            _end_group(os.getpid())
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        answer = _answer(target, requests.get())
        sys.stdout.flush()
        outgoing.write(pickle.dumps(answer))
        outgoing.flush()


def main() -> None:
    _serve(getattr(importlib.import_module(sys.argv[1]), sys.argv[2]), os.dup(0), os.dup(1))
