"""A new version of a library that lacks an internal which we replace stops the build, and names it."""

import subprocess
import sys

import pytest
from pythonfmu import Fmi2Slave

from fmusmith.python.front import front_files
from fmusmith.support.patching import MissingInternalError, replace


def test_replacing_gives_the_original_and_never_adds_a_name():
    class Library:
        hook = "original"

    assert (replace(Library, "hook", "ours"), Library.hook) == ("original", "ours")
    with pytest.raises(MissingInternalError, match="Library.renamed"):
        replace(Library, "renamed", "ours")
    assert not hasattr(Library, "renamed")


def test_a_numba_without_one_of_its_internals_is_refused():
    """In a process of its own, like the real thing, since the patches stay."""
    script = (
        "from numba.core.runtime import nrtdynmod; del nrtdynmod._disable_atomicity\n"
        "from fmusmith.native.compiled import lowering; lowering.install()"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert "the installed numba has no numba.core.runtime.nrtdynmod._disable_atomicity" in done.stderr


@pytest.mark.parametrize("name", ["_get_fmu_state", "_set_fmu_state", "_fmu_state_to_bytes", "_get_log_queue"])
def test_a_pythonfmu_without_one_of_its_internals_is_refused(monkeypatch, name):
    monkeypatch.delattr(Fmi2Slave, name)
    with pytest.raises(MissingInternalError, match=f"the installed pythonfmu has no .*Fmi2Slave.{name}"):
        front_files("Model", "guid", [], print)
