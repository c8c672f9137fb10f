"""Runs one job in another tool's Python interface: drivers.py TOOL JOB.json. It writes JOB.json.out.

A job is an FMU with held inputs, or an SSP archive; the answer is each wanted signal at the end.
"""

import json
import sys
from pathlib import Path


def in_fmpy(job):
    import fmpy

    names = [name for _, name, *_ in job["outputs"]]
    inputs = {name: value for name, _, value in job["inputs"]}
    rows = fmpy.simulate_fmu(
        job["path"], stop_time=job["stop"], output_interval=job["step"], start_values=inputs, output=names
    )
    return [rows[name][-1] for name in names]


def in_pyfmi(job):
    import pyfmi

    model = pyfmi.load_fmu(job["path"], kind="CS")
    for name, _, value in job["inputs"]:
        model.set(name, value)
    result = model.simulate(
        0.0, job["stop"], options={"ncp": job["steps"], "result_handling": "memory", "silent_mode": True}
    )
    return [result[name][-1] for _, name, *_ in job["outputs"]]


def in_ecos(job):
    from ecospy import EcosSimulation

    with EcosSimulation(job["step"], ssp_path=job["ssp"]) as simulation:
        simulation.init(parameter_set="initialValues")
        simulation.step(job["steps"])
        getters = {"Real": simulation.get_real, "Integer": simulation.get_integer, "Boolean": simulation.get_bool}
        return [getters[kind](f"{component}::{name}") for component, name, kind, _ in job["outputs"]]


def in_libcosim(job):
    from libcosimpy.CosimExecution import CosimExecution
    from libcosimpy.CosimObserver import CosimObserver

    execution, observer = CosimExecution.from_ssp_file(job["ssp"]), CosimObserver.create_last_value()
    execution.add_observer(observer)
    assert execution.step(job["steps"])
    return [
        getattr(observer, f"last_{kind.lower()}_values")(
            execution.slave_index_from_instance_name(component), [reference]
        )[0]
        for component, _, kind, reference in job["outputs"]
    ]


if __name__ == "__main__":
    answer = globals()[f"in_{sys.argv[1]}"](json.loads(Path(sys.argv[2]).read_text()))
    Path(f"{sys.argv[2]}.out").write_text(json.dumps([float(value) for value in answer]))
