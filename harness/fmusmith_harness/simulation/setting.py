"""Sets free inputs and tunable parameters during a run."""

import enum
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from fmusmith.support.errors import MisuseError
from fmusmith_harness.master.run import Run
from fmusmith_harness.places import at
from fmusmith_harness.planning import protocol as p
from fmusmith_harness.planning.members import find_ports, label
from fmusmith_harness.spec.parameters import stem

NUMBERS = frozenset({float, int, np.float64, np.float32})
LARGEST = sys.float_info.max


class Setter:
    """A name is looked up when it is first set. After that, a Real goes straight into the shared memory."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self._header: Any = run.memory.header.data
        self._keys: Any = run.memory.request_keys.data
        self._values: Any = run.memory.request_values.data
        # By name: the key of a request with its bounds, and the elements of an array.
        self._requests: dict[str, tuple[int, float, float]] = {}
        self._elements: dict[str, list[str]] = {}

    def request(self, values: Mapping[str, Any]) -> bool:
        """The quick way. False, with nothing set, if any of the values needs `assign`."""
        header = self._header
        count = header[p.REQUESTS]
        try:
            for name, value in values.items():
                key, low, high = self._requests[name]
                if type(value) not in NUMBERS or not low <= (value := float(value)) <= high:
                    return False
                self._keys[count], self._values[count] = key, value
                count += 1
        except KeyError:
            elements = self._by_element(values)
            return elements is not None and self.request(elements)
        except (IndexError, OverflowError):
            return False
        header[p.REQUESTS] = count
        return True

    def _by_element(self, values: Mapping[str, Any]) -> dict[str, Any] | None:
        elements = {}
        for name, value in values.items():
            numbers = value.tolist() if type(value) is np.ndarray else value
            if name in self._requests:
                elements[name] = value
            elif name in self._elements and type(numbers) is list and len(numbers) == len(self._elements[name]):
                elements.update(zip(self._elements[name], numbers))
            else:
                return None
        return elements

    def assign(self, values: Mapping[str, Any]) -> None:
        """The general way, which also says what is wrong with a value."""
        run, changes = self.run, []
        shared = {name: value for name, value in values.items() if name in run.plan.parameters}
        if shared:
            with at(f'cannot set "{next(iter(shared))}"'):
                values = self._copies_of(shared) | {name: values[name] for name in values if name not in shared}
        for name, value in values.items():
            with at(f'cannot set "{name}"'):
                changes.append(run.plan.assignment(name, value, run.index))
        run.take_back_requests()
        for name, change in zip(values, changes):
            run.add_pending(change)
            self._note(name)
            self._prepare_requests(name)
        earlier = {name: value for name, value in run.state.parameters.items() if name not in shared}
        run.state.parameters = earlier | {name: _plain(value) for name, value in shared.items()}

    def _copies_of(self, shared: dict[str, Any]) -> dict[str, Any]:
        """The values of the components' variables that follow these of the scenario's [parameters]."""
        plan, names = self.run.plan, set(map(stem, shared))
        for component, key, reference in plan.parameters.references():
            formula, others = reference.formula, plan.changed_parameters - names
            if plan.parameters.follows(formula, names) and plan.parameters.follows(formula, others):
                raise MisuseError(
                    f"{component}.{key} also follows a parameter that [[changes]] sets; set both in one way"
                )
        parameters, _ = plan.parameters.varied(self.run.state.parameters)
        return parameters.varied_in_run(shared)[1]

    def take_over(self, name: str, value: float | None) -> None:
        with at(f'cannot take over "{name}"'):
            held = self.run.plan.override(name, value)
        state = self.run.state
        state.overrides = {key: number for key, number in (state.overrides | held).items() if number is not None}
        self._note(name)
        self.run.ask("override", state.overrides)

    def _note(self, name: str) -> None:
        if name not in self.run.state.steered:
            self.run.state.steered.append(name)

    def _prepare_requests(self, name: str) -> None:
        """Not for a member that has to wait for its own step, nor for a sample period, which has to fit the step."""
        plan = self.run.plan
        member = (ports := find_ports(plan.members, name))[0][0]
        periods = {part for output in plan.sampled.get(member.name, ()) for c in output.clocks or () for part in c}
        if member.every > 1 or any(variable.kind != "Real" or variable.name in periods for _, variable in ports):
            return
        for _, variable in ports:
            low = -LARGEST if variable.min is None else max(variable.min, -LARGEST)
            high = LARGEST if variable.max is None else min(variable.max, LARGEST)
            self._requests[label((member, variable))] = (self.run.request_key(member, variable), low, high)
        if label(ports[0]) != name:
            self._elements[name] = [label(port) for port in ports]


def _plain(value: Any) -> Any:
    """A copy that a state file can hold."""
    return value.name if isinstance(value, enum.Enum) else np.asarray(value).tolist()
