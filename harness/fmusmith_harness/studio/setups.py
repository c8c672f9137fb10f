"""A scenario as the studio edits it. An edit gives a new set-up or raises, so a refused one changes nothing."""

import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from fmusmith.errors import InputError
from fmusmith.export.loading import loaded
from fmusmith_harness.fmu_file import whole_name
from fmusmith_harness.planning.members import Member, Workshop, find_ports
from fmusmith_harness.planning.plan import Plan, make_plan
from fmusmith_harness.scenario import Scenario
from fmusmith_harness.scenarios.maps import map_settings
from fmusmith_harness.studio.quad.crew import Crew
from fmusmith_models.quad.maps import Map

# Loading a model changes sys.path and sys.modules, so only one thread may do it at a time.
LOADING = threading.Lock()
FIELD_OF = {"initial_pose": "start", "goal": "goal"}


@dataclass(frozen=True, eq=False)
class Setup:
    """`plan` has the parameters' present values. It is not made again for a map or an option until a run starts."""

    scenario: Scenario
    plan: Plan
    field: Map | None = None
    # The starts and goals of components that take nothing from a map file, such as a navigator in a .fmu.
    unfed: tuple[str, ...] = ()

    @classmethod
    def of(cls, scenario: Scenario, progress: Callable[[str], None]) -> Self:
        with LOADING:
            plan = make_plan(scenario, Workshop(progress=progress))
        setup = cls(scenario, plan)
        return setup._with_editable_map(crew) if scenario.map and (crew := Crew.of(plan)) else setup

    def _with_editable_map(self, crew: Crew) -> Self:
        """Parameters may stand over the map's values. They move into it, unless no one map can say what they do."""
        scenario, mapped = self.scenario, crew.mapped(self.plan)
        assert scenario.map
        path, fed = scenario.path(scenario.map), set[str]()
        for name in {setting.rpartition(".")[0] for setting in mapped}:
            with model_of(scenario, name) as model:
                if model is not None:
                    fed |= {f"{name}.{key}" for key in map_settings(class_of(model), path)}
        unfed = {name: name.rpartition(".")[2] for name in mapped - fed}
        if set(unfed.values()) <= FIELD_OF.keys() and crew.agrees(self.plan):
            with suppress(InputError):
                field = Map.load(path).replace(**crew.field(self.plan))
                return replace(self, scenario=_rewritten(scenario, dropped=fed), field=field, unfed=tuple(unfed))
        return self

    @property
    def name(self) -> str:
        return Path(self.scenario.source).stem

    def value(self, name: str) -> Any:
        """Of a parameter, an input or a state at the start; a list for an array."""
        ports = find_ports(self.plan.members, name)
        values = [member.value_of(variable.name) for member, variable in ports]
        return values[0] if name == f"{ports[0][0].name}.{ports[0][1].name}" else values

    def with_values(self, settings: Mapping[str, Any]) -> Self:
        plan = self.plan.with_values(settings)
        return replace(self, plan=plan, scenario=_rewritten(self.scenario, dropped=settings).changed(settings))

    def with_option(self, members: Collection[Member], option: str, value: Any) -> Self:
        settings = {f"{member.name}.{option}": value for member in members}
        return replace(self, scenario=_rewritten(self.scenario, dropped=settings, options=settings))

    def with_field(self, field: Map) -> Self:
        settings = {name: list(getattr(field, FIELD_OF[name.rpartition(".")[2]])) for name in self.unfed}
        return replace(self.with_values(settings) if settings else self, field=field)

    def with_map_at(self, path: Path) -> Scenario:
        """The scenario to run or to save. Its map, if it has one, is written to `path`."""
        return self.scenario.changed(map=self.field.save(path)) if self.field else self.scenario


@contextmanager
def model_of(scenario: Scenario, component: str) -> Iterator[Any]:
    """None for an FMU that came ready built."""
    source = str(scenario.components[component].model).replace("\\", "/")
    with LOADING, nullcontext() if source.lower().endswith(".fmu") else loaded(source, scenario.folder) as model:
        yield model


def class_of(model: Any) -> type:
    return model if isinstance(model, type) else type(model)


def _rewritten(scenario: Scenario, dropped: Collection[str], options: Mapping[str, Any] | None = None) -> Scenario:
    """Without these settings or their elements, which would otherwise hide new values."""
    components = {}
    for name, component in scenario.components.items():
        tables = {
            table: {
                key: v for key, v in getattr(component, table).items() if f"{name}.{whole_name(key)}" not in dropped
            }
            for table in ("parameters", "options")
        }
        for setting, value in (options or {}).items():
            owner, _, option = setting.rpartition(".")
            tables["options"] |= {option: value} if owner == name else {}
        components[name] = component.model_copy(update=tables)
    return scenario.changed(components=components)
