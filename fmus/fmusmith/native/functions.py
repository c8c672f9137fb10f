"""The C functions of a model, which the stepper leaves abstract."""

import sys
from collections.abc import Iterable
from functools import partial
from itertools import groupby

from fmusmith.native import literals
from fmusmith.native.expressions import Writer
from fmusmith.native.graph import Graph
from fmusmith.program import AlgorithmMethod, Program, Routine, RoutineName, TracedMethod
from fmusmith.stepping.constants import HEAVY_OUTPUTS
from fmusmith.support.errors import place_of

POINT = "double time, const double *__restrict v, const double *__restrict fixed, const double *__restrict x"
ARGUMENTS = f"{POINT}, const double *__restrict extra, double *__restrict out"
AT_TRIAL = "time, m->values, FIXED(m), x"
AT_PRESENT = "m->time, m->values, FIXED(m), m->values + FIRST_STATE"
KEPT_AT_PRESENT = "kept_at(m, m->time, m->values + FIRST_STATE)"
# A compiler's time grows faster than the length of a function, so long routines are cut by their results.
RESULTS_PER_FUNCTION = 128
# In characters, of a function that no step calls. Optimising a mechanism's directional derivatives doubles its build.
LONGEST_OPTIMISED = 60_000


def _function(signature: str, lines: Iterable[str]) -> str:
    return f"static {signature} {{\n" + "".join(f"    {line}\n" for line in lines) + "}"


def _seldom(lines: list[str]) -> str:
    return "AS_WRITTEN " if sum(map(len, lines)) > LONGEST_OPTIMISED else "SELDOM "


def _outs(count: int) -> list[str]:
    return [f"out[{index}]" for index in range(count)]


class Functions:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.graph = Graph({slot for v in program.variables if v.role == "parameter" for slot in v.slots})
        self.writer = Writer(self.graph)
        self.definitions: list[str] = []
        self.kept: list[int] = []
        self.pose_reads_modes = False
        at_trial = "Memory *m, double time, double *x"
        plain: tuple[RoutineName, ...] = ("derivatives", "conditions", "cells", "jacobian")
        for name in plain:
            lines = self.calls_if_any(name, AT_TRIAL, cold=name == "cells")
            self.define(f"void stepper_{name}({at_trial}, double *out)", lines)
        self.define(
            f"void stepper_edge_rates({at_trial}, double *rates, double *out)",
            self.calls_if_any("edge_rates", AT_TRIAL, "rates", cold=True),
        )
        self.define(
            f"int64_t stepper_checked_derivatives({at_trial}, double *out, double *gaps)", self.checked_derivatives()
        )
        groups = [
            f"if (group == {group}) {call}"
            for group, routine in program.groups.items()
            for call in self.calls(
                f"outputs_{group}",
                routine,
                AT_PRESENT,
                KEPT_AT_PRESENT if self.kept and group == HEAVY_OUTPUTS else "NULL",
            )
        ]
        self.define("void stepper_compute(Memory *m, int64_t group)", ["double *out = m->values;", *groups])
        cases = [f"case {index}: return {self.method(index, method)};" for index, method in enumerate(program.methods)]
        self.define(
            "int64_t stepper_call(Memory *m, int64_t method, double step)",
            ["switch (method) {", *cases, "}", "return 0;"],
        )
        tangents: tuple[RoutineName, ...] = ("tangent", "start_tangent")
        for name in tangents:
            lines = self.calls_if_any(name, AT_PRESENT, "seed", cold=True)
            self.define(f"void push_{name}(Memory *m, const double *seed, double *out)", lines)
        checks = self.calls_if_any("parameter_failure", AT_PRESENT)
        lines = self.writer.hoisted_statements()
        self.define(f"{_seldom(lines)}void hoist(const double *__restrict v, double *__restrict fixed)", lines)
        self.define(
            "int64_t stepper_prepare(Memory *m)",
            [
                "double out[1];",
                "((State *)m)->has_pose = 0;",
                "hoist(m->values, FIXED(m));",
                *checks,
                "return (int64_t)out[0];",
            ],
        )
        for callee, results in reversed(self.graph.callees.values()):
            if callee in self.writer.called:
                signature = f"APART void {callee}(const double *__restrict in, double *__restrict out)"
                lines = self.writer.statements(results, _outs(len(results)), hoist=False)
                self.definitions.insert(0, _function(signature, lines))
        self.definitions[:0] = self.writer.constant_tables.values()

    def define(self, signature: str, lines: Iterable[str]) -> None:
        self.definitions.append(_function(signature, lines))

    def calls_if_any(self, name: RoutineName, point: str, extra: str = "NULL", *, cold: bool = False) -> list[str]:
        routine = self.program.routines.get(name)
        return self.calls(name, routine, point, extra, cold=cold) if routine else []

    def calls(self, name: str, routine: Routine, point: str, extra: str = "NULL", *, cold: bool = False) -> list[str]:
        """Defines the routine, and gives the statements that run it into `out`."""
        results = list(zip(self.graph.add(routine.function, "extra[{}]"), routine.targets or range(sys.maxsize)))
        pieces = [list(piece) for _, piece in groupby(enumerate(results), lambda r: r[0] // RESULTS_PER_FUNCTION)]
        write = partial(self.writer.statements, kept=self.kept if extra == KEPT_AT_PRESENT else [])
        bodies = [write([n for _, (n, _) in p], (f"out[{i}]" for _, (_, i) in p)) for p in pieces]
        if len(bodies) > 1:
            whole = write([node for node, _ in results], (f"out[{i}]" for _, i in results))
            # Results that share most of their work would repeat it in every piece.
            if sum(len(line) for body in bodies for line in body) > 1.5 * sum(map(len, whole)):
                bodies = [whole]
        for index, body in enumerate(bodies):
            attribute = _seldom(body) if cold else "APART " if len(bodies) > 1 else ""
            self.define(f"{attribute}void model_{name}_{index}({ARGUMENTS})", body)
        return [f"model_{name}_{index}({point}, {extra}, out);" for index in range(len(bodies))]

    def checked_derivatives(self) -> list[str]:
        """A step ends with these, and then the outputs are read and the next starts with them, on other inputs.

        Most of a mechanism's work is the same all three times, so it is kept.
        """
        if "checked_derivatives" not in self.program.routines:
            return ["stepper_derivatives(m, time, x, out);", "return 0;"]
        results = self.graph.add(self.program.routines["checked_derivatives"].function, "")
        costly = self.program.groups.get(HEAVY_OUTPUTS)
        switches = self.program.switches
        modes = {f"v[{switches.FIRST_MODE + index}]" for index in range(switches.MODE_SLOTS)}
        wanted = results + (self.graph.add(costly.function, "") if costly else [])
        self.kept = self.graph.worth_keeping(results, wanted, modes)
        self.pose_reads_modes = any(self.graph.nodes[node][1] in modes for node in self.graph.demand(self.kept)[0])
        lines = self.writer.statements(self.kept, _outs(len(self.kept)))
        self.define(f"APART void model_pose({POINT}, double *__restrict out)", lines)
        self.define(
            "const double *kept_at(Memory *m, double time, const double *x)",
            [f"if (takes_new_pose((State *)m, x)) model_pose({AT_TRIAL}, KEPT(m));", "return KEPT(m);"],
        )
        destinations = [*_outs(self.program.block.STATES), *(f"gaps[{i}]" for i in range(switches.GAPS))]
        lines = self.writer.statements(results, [*destinations, "const double failure"], kept=self.kept)
        self.define(
            f"int64_t model_checked({ARGUMENTS}, double *__restrict gaps)", [*lines, "return (int64_t)failure;"]
        )
        return [f"return model_checked({AT_TRIAL}, kept_at(m, time, x), out, gaps);"]

    def method(self, index: int, method: TracedMethod | AlgorithmMethod) -> str:
        lines = self.traced(method) if isinstance(method, TracedMethod) else self.compiled(index, method)
        self.define(f"int64_t model_method_{index}(Memory *m, double step)", lines)
        return f"model_method_{index}(m, step)"

    def traced(self, method: TracedMethod) -> list[str]:
        results = self.graph.add(method.routine.function, "step")
        lines = [
            "const double time = m->time, *v = m->values, *fixed = FIXED(m), *x = v + FIRST_STATE;",
            f"double out[{len(results)}];",
            *self.writer.statements(results, _outs(len(results))),
            *(f"m->values[{slot}] = out[{i}];" for i, slot in enumerate(method.routine.targets)),
        ]
        position = len(method.routine.targets) + 1
        for text, count in method.logs:
            lines.append(f"if (out[{position}]) log_event(m, {literals.text(text)}, out + {position + 1}, {count});")
            position += 1 + count
        return [*lines, f"return (int64_t)out[{len(method.routine.targets)}];"]

    def compiled(self, index: int, method: AlgorithmMethod) -> list[str]:
        self.definitions.append(f"extern CompiledMethod {symbol_of(index)};")
        where = literals.text(f"{place_of(getattr(method.part.cls, method.name).__code__)}: in {method.name}(): ")
        refreshes = [f"stepper_refresh(m, {group});" for group in self.program.groups if method.groups & group]
        return [*refreshes, f"return run_compiled(m, {symbol_of(index)}, step, {where});"]


def symbol_of(method: int) -> str:
    return f"fmusmith_method_{method}"
