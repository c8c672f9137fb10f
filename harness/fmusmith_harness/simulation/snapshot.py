"""A run up to a moment, and whether another run may take it up."""

import hashlib
import json
import os
from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from fmusmith.export.fingerprint import toolchain
from fmusmith.support.cache import SINGLE_USE
from fmusmith.support.errors import InputError
from fmusmith_harness.fmi.description import FmuFile
from fmusmith_harness.master.run import require_saving
from fmusmith_harness.master.state import RunState
from fmusmith_harness.planning.members import label
from fmusmith_harness.planning.plan import Plan
from fmusmith_harness.planning.wiring import Series
from fmusmith_harness.results.recording import Recording
from fmusmith_harness.simulation.state_file import Origin, read_state, write_state


class Snapshot:
    """It never changes, and can be restored any number of times."""

    def __init__(self, source: str, state: RunState, recording: Recording, made_by: Plan | Origin) -> None:
        self.source, self.state, self.recording, self._made_by = source, state, recording, made_by
        self._inputs: Collection[Path] = ()

    @classmethod
    def of(cls, plan: Plan, state: RunState, recording: Recording, inputs: Collection[Path]) -> "Snapshot":
        snapshot = cls("the snapshot", state, recording, plan)
        snapshot._inputs = inputs
        return snapshot

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Snapshot":
        """The file holds FMUs, which are code: load only what you would install."""
        return cls(os.fspath(path), *read_state(Path(path)))

    def save(self, path: str | os.PathLike[str]) -> Path:
        """With the FMUs and the rows so far. It replaces an earlier state file, and no other."""
        if isinstance(self._made_by, Plan):
            require_saving(self._made_by.members.values(), to_file=True)
        write_state(Path(path), self.state, self.recording, self.origin, self._inputs)
        return Path(path)

    @property
    def time(self) -> float:
        return self.origin.time

    @cached_property
    def origin(self) -> Origin:
        if isinstance(plan := self._made_by, Origin):
            return plan
        index = self.state.master.index
        return Origin(
            time=plan.clock.time_at(index),
            stop=plan.stop,
            is_cut_short=plan.is_cut_short(index),
            traits=_traits(plan, index),
            toolchain=toolchain(),
            fmus={name: member.fmu for name, member in plan.members.items()},
        )

    def plan_for(self, plan: Plan, plan_with: Callable[[Mapping[str, FmuFile]], Plan]) -> Plan:
        """`plan`, if it can take this run up. Where another release built the FMUs, one with those that were saved."""
        # A reset with other values keeps the tables.
        if isinstance(self._made_by, Plan) and self._made_by.tables is plan.tables:
            return self._made_by
        origin, index = self.origin, self.state.master.index
        if list(origin.fmus) != list(plan.members):
            raise self._another("it has other components")
        carried = {name: fmu for name, fmu in origin.fmus.items() if not _is_same(fmu, plan.members[name].fmu)}
        for name, fmu in carried.items():
            if not self._is_built_anew(fmu, plan.members[name].fmu):
                raise self._another(f'the model of "{name}" differs')
        if index > plan.steps or plan.stop < origin.time - 1e-6 * plan.step:
            raise InputError(f"{self.source}: saved at t = {origin.time:.9g} s, after the stop; give a later stop")
        if carried:
            plan = plan_with(carried)
            plan.notes.append(f"{', '.join(carried)}: built differently now, so the FMUs in {self.source} are used")
        for trait, digest in _traits(plan, index).items():
            if origin.traits.get(trait) != digest:
                raise self._another(f"it differs in {trait}")
        if plan.stop != origin.stop and (origin.is_cut_short or plan.is_cut_short(index)):
            raise InputError(
                f"{self.source}: at t = {origin.time:.9g} s a step is cut short by one of the two stops; "
                "save at a time at which every component ends a whole step"
            )
        return plan

    def _is_built_anew(self, saved: FmuFile, present: FmuFile) -> bool:
        """Whether two of our FMUs may be of one model, although they cannot take each other's states."""
        is_incomparable = self.origin.toolchain != toolchain() or saved.guid.startswith(SINGLE_USE)
        return bool(saved.backend and present.backend) and is_incomparable and _face(saved) == _face(present)

    def _another(self, reason: str) -> InputError:
        remedy = "resume with the scenario and the settings that saved it, of which only stop and timeout may change"
        return InputError(f"{self.source}: saved from another scenario ({reason}); {remedy}")


def _is_same(saved: FmuFile, present: FmuFile) -> bool:
    """Our GUIDs are hashes of the model, whichever platforms it was built for."""
    return saved.digest == present.digest or (bool(saved.backend) and saved.guid == present.guid)


def _face(fmu: FmuFile) -> object:
    given = (variable for variable in fmu.variables.values() if variable.causality != "local")
    return fmu.name, fmu.backend, {variable.name: (variable.kind, variable.unit, variable.start) for variable in given}


def _traits(plan: Plan, index: int) -> dict[str, str]:
    """A hash of each thing but the FMUs that decides the rows and the verdicts. None depends on the stop."""
    links = {label(link.target): link for link in plan.wiring.links}
    traits: dict[str, Any] = {
        "its start": plan.start,
        "its step": plan.step,
        "its method": plan.method,
        "its tolerance": plan.tolerance,
        "its until": plan.until and plan.until.text,
        "its connections": {
            name: (label(link.source), link.gain, link.offset)
            for name, link in links.items()
            if not isinstance(link.source, Series)
        },
        "its inputs": {
            name: _known_part(link.source, plan.clock.time_at(index) - plan.step / 2)
            for name, link in links.items()
            if isinstance(link.source, Series)
        },
        "its changes": [(change.index, change.member, change.values) for change in plan.changes],
        "its checks": [
            (criterion.check.model_dump(mode="json", exclude={"reference"}, exclude_none=True), criterion.reference)
            for criterion in plan.criteria
        ],
        "what it records": (plan.record_every, len(plan.recorded), [signal.name for signal in plan.signals]),
    }
    for name, member in plan.members.items():
        values = {key: value for key, value in member.values.items() if value != member.fmu.variables[key].start}
        traits[f'the settings of "{name}"'] = (values, member.every, member.substeps, member.instant)
    texts = {trait: json.dumps(value, sort_keys=True, default=_array_digest) for trait, value in traits.items()}
    return {trait: hashlib.sha256(text.encode()).hexdigest() for trait, text in texts.items()}


def _known_part(series: Series, time: float) -> object:
    """What follows the steps, such as a function of time, reaches only as far as a run's stop."""
    if series.follows_steps:
        return series.values[: series.times.searchsorted(time)]
    return series.times, series.values, series.interpolate


def _array_digest(array: Any) -> str:
    return hashlib.sha256(np.ascontiguousarray(array, "<f8").tobytes()).hexdigest()
