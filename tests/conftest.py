import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from playwright.sync_api import sync_playwright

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


@pytest.fixture(scope="session")
def browser():
    """One for all tests, since a thread can hold only one Playwright."""
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("the tests of pages need chromium on PATH")
    # Both names lead to this machine, as a name does once it has been rebound; no other is looked up at all.
    rules = "MAP rebound.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
    with sync_playwright() as playwright:
        arguments = ["--enable-unsafe-swiftshader", "--no-proxy-server", f"--host-resolver-rules={rules}"]
        with playwright.chromium.launch(executable_path=path, args=arguments) as browser:
            yield browser
