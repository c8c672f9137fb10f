"""Shows whether the coupling step is small enough, by halving it."""

from fmusmith_harness.result import Result
from fmusmith_harness.results.differences import Difference, differences
from fmusmith_harness.scenario import Scenario
from fmusmith_harness.spec.schema import Record


def check_step(scenario: Scenario, result: Result) -> list[Difference]:
    """How far each signal of `result` moves when the scenario runs again at half of every step."""
    halved = {name: c.model_copy(update={"step": c.step and c.step / 2}) for name, c in scenario.components.items()}
    record = Record(signals=scenario.record.signals, interval=scenario.record.interval or scenario.step)
    finer = scenario.changed(step=scenario.step / 2, components=halved, record=record, checks=[])
    # The last row repeats the instant outputs of the step before, which the two runs take at different times.
    return differences(result, finer.run(), skip_last=True)
