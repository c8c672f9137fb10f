"""What SSP has no form for, such as the checks. It travels in an annotation that only fmusmith reads."""

import json
from pathlib import Path
from typing import Any

from fmusmith.support.errors import MisuseError
from fmusmith_harness.spec.saving import file_values
from fmusmith_harness.spec.schema import ScenarioSpec

KEYS = {"parameters", "checks", "plots", "record", "until", "timeout"}
REFERENCES = "extra/fmusmith/references"


def packed_study(scenario: ScenarioSpec) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The keys of a scenario file, and the files that they name, by their names in the archive."""
    study = scenario.model_dump(mode="json", include=KEYS - {"parameters"}, exclude_defaults=True, by_alias=True)
    if scenario.parameters:
        # As in a file, since they may be NumPy's arrays or the members of an enumeration.
        alone = ScenarioSpec.model_construct(parameters=scenario.parameters)
        study["parameters"] = file_values(alone, Path())["parameters"]
    entries: dict[Path, str] = {}
    for check in study.get("checks", ()):
        if "reference" in check:
            path = scenario.path(check["reference"])
            check["reference"] = entries.setdefault(path, f"{REFERENCES}/{len(entries) + 1}/{path.name}")
    return study, {entry: path.read_bytes() for path, entry in entries.items()}


def unpacked_study(text: str, entries: list[str], folder: Path) -> dict[str, Any]:
    """`folder` holds the archive's references."""
    try:
        study = {key: value for key, value in json.loads(text).items() if key in KEYS}
        for check in study.get("checks", ()):
            if "reference" in check:
                if check["reference"] not in entries:
                    raise ValueError(f"{check['reference']} is not in the archive")
                check["reference"] = folder / check["reference"]
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise MisuseError(f"its checks and plots cannot be read ({error}); write the archive again") from None
    return study


def with_references(values: dict[str, Any], text: str) -> dict[str, Any]:
    """A component's values, with references to the scenario's parameters in place of those that came from them.

    `text` has each reference with the values that it gave. One that another tool has changed since stays as it is.
    """
    references, own = {}, dict(values)
    try:
        for key, entry in json.loads(text).items():
            references[key] = dict(entry["reference"])
            for name, written in entry["values"].items():
                if name in own and own[name] == written:
                    del own[name]
            if key in own:
                references[key]["instead"] = own.pop(key)
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise MisuseError(f"its shared parameters cannot be read ({error}); write the archive again") from None
    return references | own


def omissions(scenario: ScenarioSpec) -> list[str]:
    """Notes on what other tools will not see, and on what the archive does not hold at all."""
    components = scenario.components.values()
    annotated = {
        "[parameters] (each component has their values)": scenario.parameters,
        f"the checks ({len(scenario.checks)})": scenario.checks,
        f"the plots ({len(scenario.plots)})": scenario.plots,
        "[record]": scenario.record.model_dump(exclude_none=True),
        "until": scenario.until,
        "timeout": scenario.timeout,
        "tolerance": scenario.tolerance,
        f'method = "{scenario.method}"': scenario.method != "jacobi",
        "instant": any(component.instant is not None for component in components),
        "logging": any(component.logging for component in components),
    }
    dropped: dict[str, object] = {"[sweep]": scenario.sweep}
    for key, path in scenario.plugin_files.items():
        dropped[f"the {key}'s file and its part of the report (its values are in the FMUs)"] = path
    headed = (("left out for other tools, and kept for fmusmith alone", annotated), ("left out altogether", dropped))
    return [
        f"{heading}: {', '.join(name for name, is_used in parts.items() if is_used)}"
        for heading, parts in headed
        if any(parts.values())
    ]
