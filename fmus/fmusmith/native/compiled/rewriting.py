"""A pass over Numba's intermediate code that lets an Algorithm be ordinary Python.

Plain helper functions are compiled along with their caller, products and solves use our own loops in place of BLAS,
and an assignment to an attribute takes any value of the right shape.
"""

import inspect
import operator
from functools import cache
from typing import Any

import numba
from numba.core import compiler, compiler_machinery, ir, ir_utils, untyped_passes

from fmusmith.errors import place_of
from fmusmith.language.reach import is_helper
from fmusmith.native.compiled import library, lowering


@cache
def jit(function: Any) -> Any:
    return numba.njit(function, pipeline_class=Pipeline, **library.OPTIONS)


def _replacement(value: Any) -> Any:
    value = getattr(value, "py_func", value)
    if not callable(value) or inspect.isclass(value):
        return None
    if inspect.isfunction(value) and "ufunc" in vars(value):
        return vars(value)["ufunc"]
    twin = next((twin for original, twin in library.TWINS if original is value), value)
    return jit(twin) if is_helper(twin) else None if twin is value else twin


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)
class Rewrite(compiler_machinery.FunctionPass):  # type: ignore[misc]
    _name = "fmusmith_rewrite"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        # The modules and classes, and the objects of `.dot`, that each variable is known to hold.
        known: dict[str, Any] = {}
        dots: dict[str, Any] = {}
        for block in state.func_ir.blocks.values():
            block.body = [new for statement in block.body for new in _rewritten(statement, block.scope, known, dots)]
        state.func_ir._definitions = ir_utils.build_definitions(state.func_ir.blocks)
        return True


def _rewritten(statement: Any, scope: Any, known: dict[str, Any], dots: dict[str, Any]) -> list[Any]:
    before: list[Any] = []
    loc = statement.loc

    def temporary(value: Any) -> Any:
        before.append(ir.Assign(value, scope.redefine("$fmusmith", loc), loc))
        return before[-1].target

    def call(function: Any, *arguments: Any) -> Any:
        return ir.Expr.call(temporary(ir.Global(function.__name__, function, loc)), arguments, (), loc)

    if isinstance(statement, ir.SetAttr):
        old = temporary(ir.Expr.getattr(statement.target, statement.attr, loc))
        statement.value = temporary(call(library.assign, old, statement.value))
    elif isinstance(statement, ir.Assign):
        value, target = statement.value, statement.target.name
        operation = value.op if isinstance(value, ir.Expr) else None
        if isinstance(value, ir.Global | ir.FreeVar):
            known[target] = value.value
        elif operation == "getattr" and (
            inspect.ismodule(owner := known.get(value.value.name)) or inspect.isclass(owner)
        ):
            known[target] = getattr(owner, value.attr, None)
        elif operation == "getattr" and value.attr == "dot" and value.value.name != "self":
            dots[target] = value.value
            return []
        elif operation == "call" and value.func.name in dots:
            statement.value = call(library.matmul, dots[value.func.name], *value.args)
        elif operation in ("binop", "inplace_binop") and value.fn in (operator.matmul, operator.imatmul):
            statement.value = call(library.matmul, value.lhs, value.rhs)
        if target in known and (replacement := _replacement(known[target])) is not None:
            statement.value = ir.Global(replacement.__name__, replacement, loc)
        elif target in known and operation == "getattr" and is_constant(known[target]):
            statement.value = ir.Global(value.attr, known[target], loc)
    return [*before, statement]


def is_constant(value: Any) -> bool:
    return type(value) in (bool, int, float, str, tuple)


class Pipeline(compiler.CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(Rewrite, untyped_passes.InlineClosureLikes)
        passes.finalize()
        return [passes]

    def compile_extra(self, function: Any) -> Any:
        if is_helper(function):
            lowering.enter(place_of(function.__code__))
        return super().compile_extra(function)
