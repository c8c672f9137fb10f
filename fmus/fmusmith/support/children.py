"""Runs other programs, such as the compilers, so that none outlives this process."""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

# Its input ends when this process does, however that comes about. It then ends its whole process group.
GUARD = ["/bin/sh", "-c", "read line; kill -s KILL 0"]
_lifelines: set[IO[bytes]] = set()


def run_child(command: Sequence[str | Path], **options: Any) -> subprocess.CompletedProcess[str]:
    """Waits for it, and gives what it printed."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            guard = stack.enter_context(subprocess.Popen(GUARD, stdin=subprocess.PIPE, process_group=0))
            assert guard.stdin
            _lifelines.add(guard.stdin)
            stack.callback(_lifelines.discard, guard.stdin)
            options["process_group"] = guard.pid
        return subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", check=False, **options
        )


@contextmanager
def child_threads() -> Iterator[ThreadPoolExecutor]:
    """Threads that call `run_child`, one for each core. Ctrl-C does not wait for their programs."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        try:
            yield pool
            pool.shutdown()
        except KeyboardInterrupt:
            pool.shutdown(wait=False, cancel_futures=True)
            for lifeline in list(_lifelines):
                lifeline.close()
            raise
