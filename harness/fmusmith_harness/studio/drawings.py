"""The components that are mechanisms, and their shapes at any recorded moment."""

from typing import Any

import numpy as np

from fmusmith.support.errors import InputError
from fmusmith_harness.names import whole_name
from fmusmith_harness.planning.members import Member
from fmusmith_harness.simulation.simulation import RunFailed
from fmusmith_harness.spec.schema import Component, Record
from fmusmith_harness.studio.session import Moment
from fmusmith_harness.studio.setups import LOADING, Setup, class_of, model_of, whole_value
from fmusmith_models.multibody import Multibody, Piece, Scene

MOST_TRAIL_POINTS = 400


class Drawing:
    def __init__(self, member: Member, scene: Scene) -> None:
        self.name, self.scene = member.name, scene
        self.signals = {need: need if need == "time" else f"{member.name}.{need}" for need in scene.needs}
        self.recorded = [signal for signal in self.signals.values() if signal != "time"]
        self._shapes = {name: max(elements) for name, elements in member.fmu.arrays.items()}
        self._parameters: tuple[Member | None, dict[str, Any]] = (None, {})

    def pieces(self, setup: Setup, moment: Moment, nudge: float = 0.0) -> list[Piece]:
        """Along the run up to the moment, which comes last. A `nudge` to every signal shows which pieces can move."""
        if self._parameters[0] is not (member := setup.plan.members[self.name]):
            self._parameters = member, _parameters(member)
        signals = {
            need: moment.history(signal, MOST_TRAIL_POINTS).reshape(-1, *self._shapes.get(need, ())) + nudge
            for need, signal in self.signals.items()
        }
        return self.scene.pieces(
            self._parameters[1] | signals | {"time": moment.history("time", MOST_TRAIL_POINTS)[:, 0]}
        )

    def at_start(self, setup: Setup) -> Moment | None:
        """The mechanism assembles itself when it starts, so it takes one step, alone."""
        scenario, component = setup.scenario, setup.scenario.components[self.name]
        emptied: dict[str, Any] = {"connections": {}, "inputs": {}, "changes": [], "checks": [], "plots": []}
        alone = scenario.changed(
            components={self.name: component},
            stop=scenario.start + max(scenario.step, component.step or 0.0),
            record=Record(signals=self.recorded),
            until=None,
            **emptied,
        )
        try:
            with LOADING:
                result = alone.run()
        except RunFailed as failure:
            if failure.was_interrupted:
                raise KeyboardInterrupt from None
            result = failure.result
        return Moment(result, result.recording.rows(0, 1)) if result.recording.length else None


def drawings_of(setup: Setup) -> tuple[list[Drawing], list[str]]:
    """And why any mechanism cannot be drawn, which must not keep it from running."""
    drawings, faults = [], []
    for name, component in setup.scenario.components.items():
        with model_of(setup.scenario, name) as model:
            if issubclass(class_of(model), Multibody):
                try:
                    drawings.append(_drawing(model, setup.plan.members[name], setup.parameters.filled(name, component)))
                except InputError as error:
                    faults.append(f"{name} cannot be drawn: {error}")
    return drawings, faults


def _drawing(model: Any, member: Member, component: Component) -> Drawing:
    given, known = component.options | component.parameters, {whole_name(name) for name in member.fmu.variables}
    options = {key: value for key, value in given.items() if whole_name(key) not in known}
    # An array may decide the options that size it.
    options |= {key: value for key, value in _parameters(member).items() if key in given and np.ndim(value)}
    scene = Scene(model, options)
    for need in set(scene.needs) - known - {"time"}:
        raise InputError(f"its state {need} is hidden; drop hidden=True")
    return Drawing(member, scene)


def _parameters(member: Member) -> dict[str, Any]:
    names = {whole_name(variable.name) for variable in member.fmu.having("parameter") if variable.kind != "String"}
    return {name: np.array(v) if isinstance(v := whole_value(member, name), list) else v for name in names}
