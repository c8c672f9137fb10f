"""Lets pytest collect scenario files: each check of a test_*.toml is a test."""

import tomllib
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    is_named = parent.session.isinitpath(file_path)
    if file_path.suffix != ".toml" or not (is_named or file_path.name.startswith("test_")):
        return None
    try:
        is_scenario = "components" in tomllib.loads(file_path.read_text(encoding="utf-8-sig"))
    except ValueError:
        is_scenario = is_named or b"[components" in file_path.read_bytes()
    return ScenarioFile.from_parent(parent, path=file_path) if is_scenario else None


class ScenarioFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        from fmusmith.support.errors import InputError
        from fmusmith_harness.scenario import Scenario

        try:
            self.scenario = Scenario.load(self.path)
        except InputError as error:
            raise self.CollectError(str(error)) from None
        for name in [check.name for check in self.scenario.checks] or ["runs to its end"]:
            yield CheckItem.from_parent(self, name=name)

    @cached_property
    def outcome(self) -> Any:
        """The result of the one run that all its checks share, or the message of its failure."""
        from fmusmith.support.errors import FmusmithError
        from fmusmith_harness.simulation.simulation import RunFailed

        try:
            return self.scenario.run()
        except FmusmithError as error:
            if isinstance(error, RunFailed) and error.was_interrupted:
                raise KeyboardInterrupt from None
            return str(error)


class CheckItem(pytest.Item):
    def runtest(self) -> None:
        assert isinstance(self.parent, ScenarioFile)
        outcome = self.parent.outcome
        if isinstance(outcome, str):
            pytest.fail(outcome, pytrace=False)
        for verdict in outcome.verdicts:
            if verdict.name == self.name and not verdict.passed:
                pytest.fail(verdict.detail, pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
