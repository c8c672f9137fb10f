"""Validates an FMU, lists what it needs, and tests how it behaves."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import fmpy

from fmusmith.support.scratch import Scratch
from fmusmith_harness.fmi import archives
from fmusmith_harness.fmi.description import FmuFile, read_fmu
from fmusmith_harness.fmi.hosts import Lost, ProcessHost
from fmusmith_harness.fmi.inspection.binaries import FMI_FUNCTIONS, read_binaries
from fmusmith_harness.fmi.inspection.trials import STEPS, Trials
from fmusmith_harness.fmi.patience import Patience, TimedOut

# The method, its title, what passing means, and the capability flag with the value that the test needs.
TRIALS = (
    ("runs", "runs", f"{STEPS} steps from its defaults, with finite outputs", None),
    ("repeats", "repeatability", "a second run gives the same bits", None),
    ("resets", "reset", "a run after fmi2Reset gives the same bits", None),
    (
        "shares_nothing",
        "two instances",
        "they do not disturb each other",
        ("canBeInstantiatedOnlyOncePerProcess", False),
    ),
    ("restores", "state restore", "a restored state goes on alike", ("canGetAndSetFMUstate", True)),
    ("serializes", "state as bytes", "a serialised state goes on alike", ("canSerializeFMUstate", True)),
)
MOST_FAULTS = 20


@dataclass(frozen=True)
class Finding:
    """`outcome` is "pass", "FAIL" or "note"."""

    outcome: str
    subject: str
    detail: str


def inspect_fmu(path: Path, timeout: float) -> list[Finding]:
    fmu = read_fmu(path, validate=True)
    faults = fmu.faults
    findings = [Finding("FAIL", "description", fault) for fault in faults[:MOST_FAULTS]]
    if len(faults) > MOST_FAULTS:
        findings.append(Finding("FAIL", "description", f"and {len(faults) - MOST_FAULTS} more faults"))
    findings = findings or [Finding("pass", "description", f"valid FMI 2.0, {len(fmu.variables)} variables")]
    findings += _platforms(fmu)
    if fmpy.platform not in fmu.platforms:
        return [*findings, Finding("note", "behaviour", f"not tested: there is no binary for {fmpy.platform}")]
    return [*findings, *_behaviour(fmu, timeout)]


def _platforms(fmu: FmuFile) -> Iterator[Finding]:
    with archives.opened(fmu.path) as archive:
        entries = {Path(name.replace("\\", "/")): name for name in archive.namelist()}
        has_sources = any(path.parts[0] == "sources" and path.suffix for path in entries)
        if not fmu.platforms:
            yield Finding("note" if has_sources else "FAIL", "platforms", "it holds no binary")
        for platform in fmu.platforms:
            files = [path for path in entries if path.parts[:2] == ("binaries", platform)]
            library = next(p for p in files if p.stem == fmu.identifier and p.suffix in (".so", ".dll", ".dylib"))
            binaries = read_binaries(archive.read(entries[library]))
            if not binaries:
                yield Finding("FAIL", platform, f"{library.name} is not a shared library")
                continue
            needs = [name for name in binaries[0].needs if name not in {path.name for path in files}]
            summary = ", ".join(n for n in needs if not n.startswith("api-ms-win-crt")) or "nothing"
            if any(n.startswith("api-ms-win-crt") for n in needs):
                summary += ", the Universal C Runtime"
            yield Finding("pass", platform, f"{' and '.join(b.architecture for b in binaries)}; needs {summary}")
            if missing := sorted({name for binary in binaries for name in FMI_FUNCTIONS - binary.exports}):
                yield Finding(
                    "FAIL", platform, f"does not export {', '.join(missing[:6])}{', ...' if len(missing) > 6 else ''}"
                )
            if binaries[0].needs_python or Path("resources/slavemodule.txt") in entries:
                yield Finding("note", platform, "needs Python inside the importing tool")
        if has_sources:
            yield Finding("pass", "sources", "C sources are included")
        if (listed := Path("documentation/externalDependencies.txt")) in entries:
            lines = archive.open(entries[listed]).read(2000).decode(errors="replace").splitlines()
            yield Finding("note", "needs", "; ".join(lines))


def _behaviour(fmu: FmuFile, timeout: float) -> Iterator[Finding]:
    with Scratch() as folder:
        fmu.extract(folder)
        host = ProcessHost(Trials)
        try:
            for method, title, meaning, flag in TRIALS:
                if flag and fmu.capabilities[flag[0]] != flag[1]:
                    yield Finding("note", title, f"not offered ({flag[0]} is {str(not flag[1]).lower()})")
                    continue
                problem = _attempt(host, timeout, method, fmu, folder)
                yield Finding("FAIL" if problem else "pass", title, problem or meaning)
                if problem and method == "runs":
                    return
                if problem:
                    host.close()
                    host = ProcessHost(Trials)
        finally:
            host.close()


def _attempt(host: ProcessHost, timeout: float, *arguments: object) -> str | None:
    patience = Patience(timeout, "trial", grace=0.0)
    patience.renew()
    try:
        problem: str | None = host.call("attempt", *arguments, give_up=patience.while_waiting)
    except TimedOut:
        return f"it hangs: no answer in {timeout:g} s"
    except Lost as loss:
        return loss.cause
    return problem
