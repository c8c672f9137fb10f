"""Where a run's engine lives: in this thread, in another, or in a child process."""

import uuid
from pathlib import Path

from fmusmith.support.scratch import Scratch
from fmusmith_harness.fmi.hosts import Host, ProcessHost, ThreadHost
from fmusmith_harness.master.engine import Engine, folder_key
from fmusmith_harness.master.library import library_path
from fmusmith_harness.master.memory import SharedMemory
from fmusmith_harness.planning.plan import Plan


def extract_members(plan: Plan, folder: Path) -> None:
    for member in plan.members.values():
        if not (destination := folder / folder_key(member)).exists():
            member.fmu.require_host_binary()
            member.fmu.extract(destination)


class Site:
    """An engine's host, the folder of the extracted FMUs, and the memory that both sides share."""

    def __init__(self, host: Host, folder: Path, memory: SharedMemory) -> None:
        self.host, self.folder, self.memory = host, folder, memory

    @property
    def engine(self) -> Engine | None:
        """If it may be called directly."""
        return self.host.target if type(self.host) is Host else None

    def close(self) -> None:
        """This one is only borrowed."""


class OwnSite(Site):
    """A foreign FMU runs in a child process, so that its crash or its hang costs only the run.

    Ours run in a thread that can be abandoned. With `direct`, native ones run in the caller's, which saves tens of
    microseconds for each call. Python FMUs never do, since Ctrl-C would be raised inside their code.
    """

    def __init__(self, plan: Plan, *, direct: bool = False) -> None:
        self._scratch = Scratch()
        backends = {member.fmu.backend for member in plan.members.values()}
        is_isolated = plan.timeout is not None or None in backends
        try:
            extract_members(plan, folder := self._scratch.path)
            library_path()
            memory = SharedMemory(plan, folder / uuid.uuid4().hex if is_isolated else None)
            if is_isolated:
                host: Host = ProcessHost(Engine)
            else:
                host = Host(Engine()) if direct and backends == {"native"} else ThreadHost(Engine())
            # The time that a process takes to start is no part of the run's timeout.
            host.call("load_loop")
        except BaseException:
            self._scratch.remove()
            raise
        super().__init__(host, folder, memory)

    def close(self) -> None:
        try:
            if not self.host.is_lost:
                self.host.call("close")
        finally:
            self.memory.leave_file()
            self.host.close()
            self._scratch.remove()
