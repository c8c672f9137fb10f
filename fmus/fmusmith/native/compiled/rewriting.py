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

from fmusmith.language.model import Model
from fmusmith.language.reach import is_helper
from fmusmith.native.compiled import library, lowering
from fmusmith.support.errors import place_of
from fmusmith.support.patching import replace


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
        rewriter = _Rewriter()
        for block in state.func_ir.blocks.values():
            block.body = [new for statement in block.body for new in rewriter.rewritten(statement, block.scope)]
        replace(state.func_ir, "_definitions", ir_utils.build_definitions(state.func_ir.blocks))
        return True


class _Rewriter:
    def __init__(self) -> None:
        # By variable: the global that it holds, the object whose method it is, or the list display that makes it.
        self.known: dict[str, Any] = {}
        self.dots: dict[str, Any] = {}
        self.fills: dict[str, Any] = {}
        self.lists: dict[str, Any] = {}

    def rewritten(self, statement: Any, scope: Any) -> list[Any]:
        self.before: list[Any] = []
        self.scope, self.loc = scope, statement.loc
        if isinstance(statement, ir.SetAttr):
            old = self.temporary(ir.Expr.getattr(statement.target, statement.attr, self.loc))
            statement.value = self.temporary(self.call(library.assign, old, statement.value))
        elif isinstance(statement, ir.SetItem | ir.StaticSetItem):
            self.temporary(self.call(library.check_store, statement.target, statement.value))
        elif isinstance(statement, ir.Assign):
            value, target = statement.value, statement.target.name
            operation = value.op if isinstance(value, ir.Expr) else None
            if operation == "getattr" and value.attr == "fill" and value.value.name not in ("self", *self.known):
                self.fills[target] = value.value
            if operation == "getattr" and value.attr == "dot" and value.value.name not in ("self", *self.known):
                self.dots[target] = value.value
                return []
            if isinstance(value, ir.Var):
                # A conditional among the arguments passes the function on through a variable of its own.
                self.known |= (
                    {target: self.known[value.name]} if value.name in self.known and target.startswith("$") else {}
                )
                if value.name in self.dots:
                    self.dots[target] = self.dots[value.name]
                    return []
            elif isinstance(value, ir.Global | ir.FreeVar) or operation == "getattr":
                statement.value = self.name(value, target)
            elif operation in ("binop", "inplace_binop"):
                statement.value = self.operator(value)
            elif operation == "call":
                statement.value = self.function_call(value)
            elif operation == "build_list":
                statement.value = self.list_display(value, target)
        return [*self.before, statement]

    def temporary(self, value: Any) -> Any:
        self.before.append(ir.Assign(value, self.scope.redefine("$fmusmith", self.loc), self.loc))
        return self.before[-1].target

    def call(self, function: Any, *arguments: Any) -> Any:
        return ir.Expr.call(self.temporary(ir.Global(function.__name__, function, self.loc)), arguments, (), self.loc)

    def name(self, value: Any, target: str) -> Any:
        if not isinstance(value, ir.Expr):
            self.known[target] = value.value
        elif inspect.ismodule(owner := self.known.get(value.value.name)) or inspect.isclass(owner):
            self.known[target] = getattr(owner, value.attr, None)
            if is_constant(self.known[target]):
                return ir.Global(value.attr, self.known[target], self.loc)
        if _only_holds_members(self.known.get(target)):
            # Numba has no type for it, and in Base.method(self) or Limits.speed it only leads to the member.
            return ir.Const(None, self.loc)
        replacement = _replacement(self.known.get(target))
        return value if replacement is None else ir.Global(replacement.__name__, replacement, self.loc)

    def operator(self, value: Any) -> Any:
        if value.fn in (operator.matmul, operator.imatmul):
            return self.call(library.matmul, value.lhs, value.rhs)
        if value.fn in (operator.pow, operator.ipow):
            self.temporary(self.call(library.check_power, value.lhs, value.rhs))
        if value.op == "inplace_binop":
            value.rhs = self.temporary(self.call(library.unaliased, value.lhs, value.rhs))
        return value

    def function_call(self, value: Any) -> Any:
        if value.func.name in self.dots:
            return self.call(library.matmul, self.dots[value.func.name], *value.args)
        if value.func.name in self.fills and value.args:
            self.temporary(self.call(library.check_store, self.fills[value.func.name], value.args[0]))
        is_joiner = any(self.known.get(value.func.name) is joiner for joiner in library.JOINERS)
        if is_joiner and value.args and value.args[0].name in self.lists:
            self.lists[value.args[0].name].op = "build_tuple"
        return value

    def list_display(self, value: Any, target: str) -> Any:
        if len(value.items) > 1 and all(item.name in self.lists for item in value.items):
            return self.call(library.unified, self.temporary(ir.Expr.build_tuple(value.items, self.loc)))
        # Only a nameless list is sure to be used once, as it was made.
        if target.startswith("$") and value.items:
            self.lists[target] = value
        return value


def _only_holds_members(value: Any) -> bool:
    if not inspect.isclass(value) or value is object:
        return False
    return issubclass(value, Model) or all(
        "__module__" in vars(base) and not _makes_instances(base) for base in value.__mro__[:-1]
    )


def _makes_instances(cls: type) -> bool:
    return bool({"__init__", "__new__"} & vars(cls).keys())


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
