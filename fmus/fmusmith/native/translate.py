"""Translates a stepping class from Python to C.

The subset: annotated methods and fields; locals that keep one type (float, or int for integers and Booleans); `if`,
`while`, `for` over `range`; arithmetic and comparisons; abs, min, max; and three element-wise forms over whole arrays:
`array[:] = expression`, `name = largest(expression)` and `name = count(condition)`. In those, `minimum` and `maximum`
pass on a NaN only if it comes first. `and` and `or` give a Boolean, and `%` is for integers that are not negative.
Abstract methods are left for the model's code to define.
"""

import ast
import inspect
import textwrap
from collections.abc import Iterable
from typing import Any, get_type_hints

from fmusmith.native import literals
from fmusmith.stepping.constants import Indices, Reals
from fmusmith.stepping.fields import Array, Fields, by_name, fields, type_of
from fmusmith.support.errors import place

C_TYPES: dict[Any, str] = {float: "double", int: "int64_t", bool: "int64_t", type(None): "void"}
OPERATORS = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.Mod: "%",
    ast.BitOr: "|",
    ast.BitAnd: "&",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.And: "&&",
    ast.Or: "||",
    ast.Not: "!",
    ast.USub: "-",
}
Typed = tuple[str, Any]


class UntranslatableError(Exception):
    """A line of a stepping class is outside the subset."""


def translate(cls: type[Fields], tables: Iterable[Any]) -> str:
    """The constants, the `Memory` struct, and a function `stepper_NAME` for each method."""
    lines, constants, hints = [], by_name(tables), get_type_hints(cls)
    for name, value in constants.items():
        if isinstance(value, tuple):
            element = "double" if hints[name] == Reals else "int"
            lines.append(literals.table(f"{element} {name}", map(literals.number, value)))
        else:
            lines.append(f"#define {name} {literals.number(value)}")
    lines.append("\ntypedef struct {")
    for name, kind in fields(cls).items():
        if not isinstance(kind, Array):
            lines.append(f"    {C_TYPES[kind]} {name};")
        elif not kind.within:
            lines.append(f"    double {name}[{max(constants[kind.length], 1)}];")
    lines.append("} Memory;\n")
    functions = inspect.getmembers(cls, inspect.isfunction)
    methods = [_Method(cls, hints, f) for name, f in functions if not hasattr(Fields, name)]
    lines += [f"{method.signature};" for method in methods]
    return "\n".join(lines + [method.definition() for method in methods if not method.is_abstract])


class _Method:
    def __init__(self, cls: type, hints: dict[str, Any], function: Any) -> None:
        self.cls, self.hints, self.function = cls, hints, function
        self.is_abstract = getattr(function, "__isabstractmethod__", False)
        self.arguments = {name: type_of(hint) for name, hint in get_type_hints(function, include_extras=True).items()}
        returned = C_TYPES[self.arguments.pop("return")]
        declared = [f"double *{n}" if isinstance(k, Array) else f"{C_TYPES[k]} {n}" for n, k in self.arguments.items()]
        storage = f"static {getattr(function, 'c_specifier', '')}".strip()
        self.signature = f"{storage} {returned} stepper_{function.__name__}({', '.join(['Memory *m', *declared])})"
        self.locals: dict[str, type] = {}
        # Inside an element-wise form: the lengths of the arrays met, each of which stands for its element i_.
        self.lengths: list[str] | None = None

    def definition(self) -> str:
        tree = ast.parse(textwrap.dedent(inspect.getsource(self.function))).body[0]
        assert isinstance(tree, ast.FunctionDef)
        body = self.block(tree.body[bool(ast.get_docstring(tree)) :])
        declarations = "".join(f"    {C_TYPES[kind]} {name};\n" for name, kind in self.locals.items())
        return f"\n{self.signature} {{\n{declarations}{body}}}"

    def block(self, statements: list[ast.stmt]) -> str:
        return textwrap.indent("".join(f"{self.statement(node)}\n" for node in statements), "    ")

    def statement(self, node: ast.stmt) -> str:
        match node:
            case ast.Assign([ast.Subscript(array, ast.Slice(None, None, None))], value):
                loop, (target, source) = self.elementwise(array, value)
                return f"{loop} {target} = {source};"
            case ast.Assign([ast.Name(name)], ast.Call(ast.Name("largest"), [value])):
                self.locals[name] = float
                loop, (element,) = self.elementwise(value)
                return f"{name} = 0.0;\n{loop} {name} = greater({name}, fabs({element}));"
            case ast.Assign([ast.Name(name)], ast.Call(ast.Name("count"), [value])):
                self.locals[name] = int
                loop, (element,) = self.elementwise(value)
                return f"{name} = 0;\n{loop} {name} += {element};"
            case ast.Assign([destination], value):
                source, kind = self.expression(value)
                if isinstance(destination, ast.Name) and destination.id not in self.arguments:
                    self.locals.setdefault(destination.id, kind)
                self.check_fits(node, destination, kind)
                return f"{self.code(destination)} = {source};"
            case ast.AugAssign(destination, operator, value):
                self.check_fits(node, destination, self.expression(ast.BinOp(destination, operator, value))[1])
                return f"{self.code(destination)} {OPERATORS[type(operator)]}= {self.code(value)};"
            case ast.If(test, body, otherwise):
                alternative = f" else {{\n{self.block(otherwise)}}}" if otherwise else ""
                return f"if ({self.code(test)}) {{\n{self.block(body)}}}{alternative}"
            case ast.While(test, body, []):
                return f"while ({self.code(test)}) {{\n{self.block(body)}}}"
            case ast.For(ast.Name(name), ast.Call(ast.Name("range"), bounds), body, []) if len(bounds) <= 2:
                self.locals[name] = int
                first, end = ["0", *map(self.code, bounds)][-2:]
                return f"for ({name} = {first}; {name} < {end}; {name}++) {{\n{self.block(body)}}}"
            case ast.Return(result) if result:
                return f"return {self.code(result)};"
            case ast.Break() | ast.Continue() | ast.Return():
                return f"{ast.unparse(node)};"
            case ast.Expr(value):
                return f"{self.code(value)};"
        raise self.refusal(node, "is outside the subset")

    def refusal(self, node: ast.AST, cause: str) -> UntranslatableError:
        code = self.function.__code__
        where = place(code.co_filename, code.co_firstlineno + getattr(node, "lineno", 1) - 1)
        return UntranslatableError(f"{where}: `{ast.unparse(node).splitlines()[0]}` {cause}")

    def check_fits(self, node: ast.stmt, destination: ast.expr, kind: Any) -> None:
        if kind is float and self.expression(destination)[1] is not float:
            raise self.refusal(node, "puts a float into an integer, which C would cut off")

    def elementwise(self, *nodes: ast.expr) -> tuple[str, list[str]]:
        self.lengths = []
        codes = [self.code(node) for node in nodes]
        lengths, self.lengths = set(self.lengths), None
        if len(lengths) != 1:
            raise self.refusal(nodes[-1], "needs arrays of one length")
        return f"for (int64_t i_ = 0; i_ < {lengths.pop()}; i_++)", codes

    def code(self, node: ast.expr) -> str:
        return self.expression(node)[0]

    def expression(self, node: ast.expr) -> Typed:
        match node:
            case ast.Constant(value) if isinstance(value, int | float):
                return literals.number(value), type(value)
            case ast.Name(name) if name.isupper():
                return self.expression(ast.Constant(self.function.__globals__[name]))
            case ast.Name(name):
                return self.element(name, self.locals.get(name) or self.arguments[name])
            case ast.Attribute(ast.Name("self"), name):
                return self.attribute(name)
            case ast.Subscript(array, index):
                code, kind = self.expression(array)
                return f"{code}[{self.code(index)}]", int if kind == Indices else float
            case ast.BinOp(left, ast.Pow(), ast.Constant(0.5)):
                return f"sqrt({self.code(left)})", float
            case ast.BinOp(left, ast.Pow(), right):
                return f"pow({self.code(left)}, {self.code(right)})", float
            case ast.BinOp(left, operator, right) if type(operator) in OPERATORS:
                (a, a_kind), (b, b_kind) = self.expression(left), self.expression(right)
                if isinstance(operator, ast.Div) and a_kind is not float:
                    a, a_kind = f"(double){a}", float
                return f"({a} {OPERATORS[type(operator)]} {b})", float if float in (a_kind, b_kind) else int
            case ast.UnaryOp(unary, operand) if type(unary) in OPERATORS:
                code, kind = self.expression(operand)
                return f"({OPERATORS[type(unary)]}{code})", bool if isinstance(unary, ast.Not) else kind
            case ast.BoolOp(joint, values):
                return f"({f' {OPERATORS[type(joint)]} '.join(map(self.code, values))})", bool
            case ast.Compare(left, comparisons, rights) if all(type(op) in OPERATORS for op in comparisons):
                terms = [self.code(term) for term in (left, *rights)]
                pairs = (f"{a} {OPERATORS[type(op)]} {b}" for a, op, b in zip(terms, comparisons, terms[1:]))
                return f"({' && '.join(pairs)})", bool
            case ast.IfExp(test, if_true, if_false):
                (a, a_kind), (b, b_kind) = self.expression(if_true), self.expression(if_false)
                return f"({self.code(test)} ? {a} : {b})", float if b_kind is float else a_kind
            case ast.Call(ast.Attribute(ast.Name("self"), name), arguments, []):
                returned = get_type_hints(getattr(self.cls, name))["return"]
                return f"stepper_{name}({', '.join(['m', *map(self.code, arguments)])})", returned
            case ast.Call(ast.Name("float"), [argument]):
                code, kind = self.expression(argument)
                return code if kind is float else f"((double){code})", float
            case ast.Call(ast.Name("bool"), [argument]):
                code, kind = self.expression(argument)
                return code if kind is bool else f"({code} != 0)", bool
            case ast.Call(ast.Name("same_bits"), [left, right]):
                return f"same_bits({self.code(left)}, {self.code(right)})", bool
            case ast.Call(ast.Name("minimum" | "maximum" as name), arguments):
                return self.expression(ast.Call(ast.Name(name[:3]), arguments, []))
            case ast.Call(ast.Name("abs"), [argument]):
                return f"fabs({self.code(argument)})", float
            case ast.Call(ast.Name("min" | "max" as name), [*others, last]) if others:
                rest = others[0] if len(others) == 1 else ast.Call(ast.Name(name), others, [])
                return f"{'lesser' if name == 'min' else 'greater'}({self.code(rest)}, {self.code(last)})", float
        raise self.refusal(node, "is outside the subset")

    def attribute(self, name: str) -> Typed:
        if name.isupper():
            return name, self.hints[name]
        kind = fields(self.cls)[name]
        if isinstance(kind, Array) and kind.within:
            return self.element(f"(m->{kind.within} + {kind.offset or 0})", kind)
        return self.element(f"m->{name}", kind)

    def element(self, code: str, kind: Any) -> Typed:
        if self.lengths is None or not isinstance(kind, Array):
            return code, kind
        self.lengths.append(kind.length)
        return f"{code}[i_]", float
