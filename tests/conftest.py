import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


def pytest_configure(config):
    """One empty build cache for the whole run, which xdist's workers inherit."""
    if "FMUSMITH_CACHE" not in os.environ:
        folder = os.environ["FMUSMITH_CACHE"] = tempfile.mkdtemp(prefix="fmusmith-tests-")
        config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"CI may skip no test: {report.longrepr}"
    return report


@pytest.fixture(params=["native", "python"])
def backend(request):
    return request.param


@pytest.fixture(scope="session")
def data():
    """The folder of other people's measurements, which are not part of the project."""
    if "FMUSMITH_DATA" not in os.environ:
        pytest.skip("FMUSMITH_DATA does not name the folder of real data")
    return Path(os.environ["FMUSMITH_DATA"])
