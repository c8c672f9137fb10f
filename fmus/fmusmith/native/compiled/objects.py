"""The compiling process: from Numba's functions to one object file for each target."""

import gc
import importlib
import os
import pickle
import re
import sys
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
from numba.core.compiler_lock import global_compiler_lock

from fmusmith.native.compiled import Job, lowering
from fmusmith.support.errors import FmusmithError, InputError, is_users, place

_LIBM = (
    "exp exp2 expm1 log log2 log10 log1p sqrt cbrt pow sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh "
    "atanh floor ceil trunc round rint nearbyint fabs fmod remainder hypot copysign fmin fmax erf erfc nextafter"
)
PROVIDED = re.compile(
    rf"llvm\..*|({'|'.join(_LIBM.split())})f?|mem(cpy|move|set|cmp)|fmusmith_log|NRT_(Allocate|Free)|NRT_MemInfo_"
    r"(alloc(_dtor|_aligned)?|varsize_(alloc|free|realloc)|new_varsize(_dtor)?|call_dtor)"
)
NEUTRAL_TARGET = "x86_64-unknown-linux-gnu"
NEEDS = {
    "numba_get_.*random|numba_rnd": "NumPy's random state (fmusmith.math has normal and uniform)",
    "numba_dict|numba_set|_numba_hashsecret": "a dict or a set (arrays and lists compile)",
    "numba_xx|numba_ez|numba_x": "LAPACK (solve, inv, det and norm compile)",
}


def _module(job: Job) -> Any:
    entries = importlib.import_module(job.module).entries(job.argument)
    module = llvm.parse_assembly("")
    renames = {}
    for symbol, (dispatcher, argument_types) in entries.items():
        dispatcher.compile(argument_types)
        (result,) = dispatcher.overloads.values()
        with global_compiler_lock:
            result.library._ensure_finalized()
        for function in result.library._final_module.functions:
            if function.linkage.name == "external" and not function.is_declaration:
                function.linkage = "weak_odr"  # Two entries may each bring the same helper.
        module.link_in(result.library._final_module, preserve=True)
        renames[result.fndesc.mangled_name] = symbol
    for index, value in enumerate((*module.functions, *module.global_variables)):
        if value.name in renames:
            value.linkage, value.visibility, value.name = "external", "hidden", renames[value.name]
        elif value.name.startswith("numba.dynamic.globals"):
            value.name = f"address.{index}"
        elif not value.is_declaration:
            value.linkage = "internal"
            # Numba's names hold addresses, which would make each build differ; its pruning knows NRT's by name.
            value.name = value.name if value.name.startswith("NRT_") else f"internal.{index}"
    return module


def _machine(triple: str) -> Any:
    return llvm.Target.from_triple(triple).create_target_machine(opt=3, reloc="pic", codemodel="default")


def _optimize(module: Any, triple: str, level: int) -> None:
    builder = llvm.create_pass_builder(_machine(triple), llvm.create_pipeline_tuning_options(speed_level=level))
    passes = builder.getModulePassManager()
    passes.add_refprune_pass()
    passes.run(module, builder)


def _portable_code(job: Job) -> str:
    """Optimised once for all targets: first far enough to cancel reference counts, then with the rest inlined."""
    module = _module(job)
    _optimize(module, NEUTRAL_TARGET, 2)
    module = llvm.parse_assembly(re.sub(r"(?m)^(attributes #.*)\bnoinline\b", r"\1nounwind", str(module)))
    _optimize(module, NEUTRAL_TARGET, 3)
    for value in (*module.functions, *module.global_variables):
        if value.name.startswith("address."):
            where = lowering.place_needing("numba.dynamic.globals")
            raise InputError(f"{where}: an FMU cannot keep an address (of a global array over 1 MB, or from ctypes)")
        if value.is_declaration and not PROVIDED.fullmatch(value.name):
            need = next(
                (text for names, text in NEEDS.items() if re.match(names, value.name)), f"Python ({value.name})"
            )
            raise InputError(f"{lowering.place_needing(value.name)}: this line needs {need}")
    return str(module)


def _object(code: str, triple: str) -> bytes:
    machine, module = _machine(triple), llvm.parse_assembly(code)
    module.triple, module.data_layout = triple, str(machine.target_data)
    return bytes(machine.emit_object(module))


def _refusal(error: Exception) -> str:
    """Numba's report, cut down to the user's innermost line and the first statement of the cause."""
    report = re.sub(r"\x1b\[\d+m", "", str(error))
    if own := re.search(rf"{lowering.REFUSAL}(.*)", report):
        cause = own[1]
    else:
        noise = ("Failed in ", "During:", "File ", ">>>", "Pass ", "- Resolution")
        lines = [line.strip() for line in report.splitlines() if line.strip() and not line.strip().startswith(noise)]
        lines.append(type(error).__name__)
        calls = re.findall(r">>> (.*)", report)
        cause = f"it cannot compile {calls[0]}" if lines[0].startswith("No implementation") else lines[0]
        cause = f"Numba refuses this line: {re.sub(r'(numba[.])?SelfType[0-9]*', 'self', cause)}"
        cause = re.sub(r"Module\(<module '(.*?)'.*?>\)", r"\1", cause)
    places = re.findall(r'File "(.*?)", line (\d+)', report)
    where = next((place(file, line) for file, line in places if is_users(str(Path(file).absolute()))), None)
    return f"{where or lowering.latest_place()}: {cause.rstrip('.')}"


def main(exchange: Path) -> None:
    # The process is short-lived, and collecting Numba's many small objects takes a tenth of its time.
    gc.disable()
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    job, triples = pickle.loads(exchange.read_bytes())
    answer: str | list[bytes]
    try:
        lowering.install()
        code = _portable_code(job)
        answer = [_object(code, triple) for triple in triples]
    except FmusmithError as error:
        answer = str(error)
    except Exception as error:
        answer = _refusal(error)
    exchange.write_bytes(pickle.dumps(answer))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
    os._exit(0)
