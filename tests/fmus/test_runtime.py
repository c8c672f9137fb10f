import shutil
import subprocess
from pathlib import Path

import pytest

from fmusmith import Algorithm, Input, Model, Output, Parameter, State, every, when
from fmusmith.native import zig
from fmusmith.native.compiled import Job, machine_code
from fmusmith.native.functions import symbol_of
from fmusmith.native.source import c_source
from fmusmith.tracing.assemble import assemble


class Traced(Model):
    solver = "stiff"
    fixed = Parameter(2.0)
    text = Parameter("plain")
    input = Input(0.0)
    trap = Input(0)
    x = State([1, 0])
    output = Output()

    def equations(self):
        self.der(self.x, [self.x[1], self.input - 100 * self.fixed * self.x[0]])
        self.output = self.x[0] * self.input
        self.require(self.trap < 5, "100% trapped")

    @when(lambda self: self.x[0] < 0)
    def note(self):
        self.log("50% at", self.x)


class Compiled(Algorithm):
    fixed = Parameter(2.0)
    text = Parameter("plain")
    input = Input(0.0)
    trap = Input(0)
    x = State([1, 0])
    output = Output()

    @every(0.02)
    def sample(self):
        growing = [self.input]
        for _ in range(40):
            growing.append(self.fixed)
        self.x = 0.5 * self.x + growing[-1]
        self.output = (2 * self.x)[self.trap]


@pytest.mark.skipif(not shutil.which("gcc"), reason="the sanitisers come with gcc, which is not installed")
@pytest.mark.parametrize("model", [Traced, Compiled])
def test_random_calls_get_the_right_status_under_the_sanitisers(tmp_path, model):
    program = assemble(model())
    (tmp_path / "model.c").write_text(c_source(program, "guid"))
    command = ["gcc", "-g", "-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
    command += ["-I.", f"-I{zig.package_folder('fmpy') / 'c-code'}", '-DMODEL_SOURCE="model.c"', "-DDISABLE_PREFIX"]
    command += [f"-D{v.name.upper()}_REFERENCE={v.offset}" for v in program.variables if v.role != "derivative"]
    if program.algorithms:
        job = Job("fmusmith.native.compiled.entries", {symbol_of(0): program.methods[0]})
        (tmp_path / "compiled.o").write_bytes(*machine_code(job, zig.host().architectures[:1]).values())
        command.append("compiled.o")
    subprocess.run(
        [*command, Path(__file__).with_name("random_calls.c"), "-lm", "-o", "calls"], cwd=tmp_path, check=True
    )
    done = subprocess.run([tmp_path / "calls"], capture_output=True, text=True, check=False)
    assert (done.stdout, done.stderr, done.returncode) == ("all as the standard says\n", "", 0)
