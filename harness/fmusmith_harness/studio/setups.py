"""A scenario as the studio edits it. An edit gives a new set-up or raises, so a refused one changes nothing."""

import math
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np

from fmusmith.export.loading import loaded
from fmusmith.support.files import write_text
from fmusmith.support.outputs import check_replaceable
from fmusmith_harness.names import whole_name
from fmusmith_harness.places import at
from fmusmith_harness.planning.members import Member, MemberBuilder, find_ports
from fmusmith_harness.planning.parameters import SharedParameters
from fmusmith_harness.planning.plan import Plan, make_plan
from fmusmith_harness.planning.ssp_writer import is_own_ssp, write_ssp
from fmusmith_harness.scenario import Scenario
from fmusmith_harness.spec.input_files import named_files

# Loading a model changes sys.path and sys.modules, so only one thread may do it at a time.
LOADING = threading.Lock()


class Draft(Protocol):
    """The contents of a file that a plug-in's key names, while a view edits them."""

    def as_text(self) -> str: ...

    def save(self, path: Path, *, overwrite: bool) -> Path: ...


@dataclass(frozen=True, eq=False)
class Setup:
    """`plan` has the parameters' present values. It is not made again for a draft or an option until a run starts."""

    scenario: Scenario
    plan: Plan
    # By the keys of the scenario whose files they stand in for.
    drafts: Mapping[str, Draft] = field(default_factory=dict)

    @classmethod
    def of(cls, scenario: Scenario, progress: Callable[[str], None]) -> Self:
        with LOADING:
            plan = make_plan(scenario, MemberBuilder(progress=progress))
        return cls(scenario, plan)

    @property
    def name(self) -> str:
        return Path(self.scenario.source).stem

    @cached_property
    def parameters(self) -> SharedParameters:
        """Unlike the plan's, they include the edits that take another build."""
        with at(self.scenario.source):
            return SharedParameters(self.scenario, {name: member.fmu for name, member in self.plan.members.items()})

    def value(self, name: str) -> Any:
        """Of a parameter, an input or a state at the start; nested lists for an array."""
        if name in self.parameters:
            return np.asarray(self.parameters.values.evaluate(name).content).tolist()
        member, _ = find_ports(self.plan.members, name)[0]
        return whole_value(member, name.removeprefix(f"{member.name}."))

    def with_values(self, settings: Mapping[str, Any]) -> Self:
        built_in = self.parameters.built_in
        changed = replace(self, plan=self.plan.with_values({n: v for n, v in settings.items() if n not in built_in}))
        own = [name for name in settings if name not in self.parameters]
        # In a scenario, an array's shape may decide the size that its model is built with.
        shaped = {name: whole for name in own if isinstance(whole := changed.value(name), list)}
        # A reference stays, to tell that its copy is set by itself.
        linked = {f"{name}.{key}" for name, key, _ in self.parameters.references()}
        scenario = _rewritten(self.scenario, dropped=own, kept=linked)
        return replace(changed, scenario=scenario.changed({**settings, **shaped}))

    def with_option(self, members: Collection[Member], option: str, value: Any) -> Self:
        settings = {f"{member.name}.{option}": value for member in members}
        return replace(self, scenario=_rewritten(self.scenario, dropped=settings, options=settings))

    def with_draft(self, key: str, draft: Draft) -> Self:
        return replace(self, drafts={**self.drafts, key: draft})

    def without(self, settings: Collection[str]) -> Self:
        """The scenario no longer states these, so that a draft can give them."""
        return replace(self, scenario=_rewritten(self.scenario, dropped=settings))

    def to_run(self, scratch: Path) -> Scenario:
        """The scenario with its drafts, which are written into the temporary folder `scratch`."""
        files = {
            key: write_text(scratch / (self.name + self._ending(key)), draft.as_text())
            for key, draft in self.drafts.items()
        }
        return self.scenario.changed(files)

    def _ending(self, key: str) -> str:
        return f"-{key}{self.scenario.plugin_files[key].suffix}"

    @property
    def endings(self) -> tuple[str, ...]:
        """Of the files that it is saved as."""
        if Path(self.scenario.source).suffix.lower() == ".ssp":
            return (".ssp",)
        return (".toml", *map(self._ending, self.drafts))

    def check_saving(self, paths: Sequence[Path]) -> None:
        """No answer lets a file be replaced that the scenario needs. A draft may replace the file that it came from."""
        inputs = list(named_files(self.scenario))
        # Another tool's archive holds more than can be read from it.
        if self.endings == (".ssp",) and self.scenario.file and not is_own_ssp(self.scenario.file):
            inputs.append(self.scenario.file)
        check_replaceable(paths[0], lambda _: True, inputs)
        for path in paths[1:]:
            check_replaceable(path, lambda _: True, [self.scenario.file] if self.scenario.file else [])

    def save(self, paths: Sequence[Path]) -> None:
        """Takes a path for each of `endings`, which the user has agreed to replace."""
        if self.endings == (".ssp",):
            write_ssp(self.scenario, paths[0], overwrite=True)
        else:
            files = {key: self.drafts[key].save(path, overwrite=True) for key, path in zip(self.drafts, paths[1:])}
            self.scenario.changed(files).save(paths[0], overwrite=True)


def whole_value(member: Member, name: str) -> Any:
    if name in member.fmu.variables:
        return member.value_of(name)
    values, shape = [member.value_of(v.name) for v in member.fmu.select(name)], max(member.fmu.arrays[name])
    # A vendor's array may count from zero, or have gaps.
    return np.reshape(values, shape).tolist() if math.prod(shape) == len(values) else values


@contextmanager
def model_of(scenario: Scenario, component: str) -> Iterator[Any]:
    """None for an FMU that came ready built."""
    source = str(scenario.components[component].model).replace("\\", "/")
    with LOADING, nullcontext() if source.lower().endswith(".fmu") else loaded(source, scenario.folder) as model:
        yield model


def class_of(model: Any) -> type:
    return model if isinstance(model, type) else type(model)


def _rewritten(
    scenario: Scenario, dropped: Collection[str], options: Mapping[str, Any] | None = None, kept: Collection[str] = ()
) -> Scenario:
    """Without these settings or their elements, which would otherwise hide new values."""
    components = {}
    for name, component in scenario.components.items():
        tables = {
            table: {
                key: v
                for key, v in getattr(component, table).items()
                if f"{name}.{whole_name(key)}" not in dropped or f"{name}.{key}" in kept
            }
            for table in ("parameters", "options")
        }
        for setting, value in (options or {}).items():
            owner, _, option = setting.rpartition(".")
            tables["options"] |= {option: value} if owner == name else {}
        components[name] = component.model_copy(update=tables)
    return scenario.changed(components=components)
