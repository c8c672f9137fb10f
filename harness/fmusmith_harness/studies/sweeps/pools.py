"""Where batches run: on this machine's cores, or on a Dask cluster."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from fmusmith.support.errors import InputError
from fmusmith_harness.studies.sweeps.workers import Batch, add_supervisor, release, run_batch, stop_batches

CONNECTION_TIMEOUT = 10


@dataclass
class Pool:
    size: int
    submit: Callable[[Batch], Future[Any]]
    stop: Callable[[], object]


@contextmanager
def local_pool(sweep: str, jobs: int | None, cases: int, *, may_fork: bool) -> Iterator[Pool]:
    size = jobs or (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)
    size = max(min(size, cases), 1)
    threads = ThreadPoolExecutor(size)
    try:
        # Before any thread starts, so that the processes can be forked.
        for _ in range(size):
            add_supervisor(sweep, may_fork=may_fork)
        yield Pool(size, lambda batch: threads.submit(run_batch, batch, {}), lambda: stop_batches(sweep))
    finally:
        stop_batches(sweep)
        threads.shutdown(cancel_futures=True)
        release(sweep)


@contextmanager
def cluster_pool(sweep: str, address: str) -> Iterator[Pool]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('a cluster needs Dask; install fmusmith with its extra "cluster"') from None
    try:
        client = Client(address, timeout=CONNECTION_TIMEOUT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{address}: no Dask scheduler answers ({error}); start one with `dask scheduler`") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=3 * CONNECTION_TIMEOUT)
        except TimeoutError:
            raise InputError(
                f"{address}: the scheduler has no worker; start some with `dask worker {address}`"
            ) from None
        executor = client.get_executor(pure=False)
        sent: dict[str, Any] = {}

        def submit(batch: Batch) -> Any:
            fmus = {member.fmu.digest: member.fmu.path for member in batch.plan.members.values()}
            # As a task, so that the scheduler can make it again if the worker that holds it is lost.
            sent.update(
                {d: client.submit(bytes, path.read_bytes(), pure=False) for d, path in fmus.items() if d not in sent}
            )
            return executor.submit(run_batch, batch, {digest: sent[digest] for digest in fmus})

        try:
            yield Pool(sum(client.nthreads().values()), submit, lambda: client.run(stop_batches, sweep))
        finally:
            executor.shutdown(wait=False)
            client.run(release, sweep, on_error="ignore")
