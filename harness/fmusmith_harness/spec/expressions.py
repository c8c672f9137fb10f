"""Expressions over signals. Python's parser reads them; nothing is ever executed."""

import ast
import functools
import itertools
import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fmusmith.support.errors import MisuseError, suggest
from fmusmith.support.units import BaseUnit, base_unit, first_known
from fmusmith_harness.spec.schema import Plot

LONGEST = 2000
DEEPEST = 100
# Time runs down the rows, and the elements of an array along the columns.
Block = NDArray[np.float64]


def _fold(ufunc: np.ufunc) -> Callable[..., Any]:
    """Over the elements of one array, or across several arguments."""
    return lambda first, *others: functools.reduce(ufunc, others, first) if others else ufunc.reduce(first, 1)[:, None]


UNARY = (
    "abs",
    "sqrt",
    "exp",
    "log",
    "log10",
    "sin",
    "cos",
    "tan",
    "tanh",
    "sign",
    "floor",
    "ceil",
    "degrees",
    "radians",
)
FUNCTIONS: dict[str, tuple[Callable[..., Any], int | None]] = {
    **{name: (getattr(np, name), 1) for name in (*UNARY, "asin", "acos", "atan")},
    "atan2": (np.arctan2, 2),
    "hypot": (np.hypot, 2),
    "clip": (np.clip, 3),
    "where": (np.where, 3),
    "wrap_angle": (lambda angle: (angle + math.pi) % math.tau - math.pi, 1),
    "min": (_fold(np.minimum), None),
    "max": (_fold(np.maximum), None),
    "sum": (_fold(np.add), None),
    "any": (_fold(np.logical_or), None),
    "all": (_fold(np.logical_and), None),
    "norm": (lambda *parts: np.sqrt(sum(np.sum(part * part, 1, keepdims=True) for part in parts)), None),
}
OPERATORS: dict[type, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Mod: np.remainder,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Not: np.logical_not,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
}
CONSTANTS = {"pi": math.pi, "true": 1.0, "false": 0.0}
KEEPS_UNIT = ("abs", "min", "max", "sum", "norm", "hypot", "clip", "wrap_angle")


@dataclass(frozen=True)
class Columns:
    """Where a signal stands in a block of rows."""

    indices: list[int]
    names: list[str]
    unit: str = ""
    is_boolean: bool = False
    is_difference: bool = False


class Expression:
    """`find` gives the columns of a name, or raises MisuseError. Time is column 0."""

    def __init__(self, text: str, find: Callable[[str], Columns]) -> None:
        self.text = text
        if len(text) > LONGEST:
            raise MisuseError(f"an expression has {LONGEST} characters at most; split it into several checks")
        try:
            with warnings.catch_warnings(action="ignore"):
                self.tree = ast.parse(" ".join(text.split()), mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise MisuseError(f'cannot read "{text}" ({getattr(error, "msg", error)}); write it as in Python') from None
        self.signals: dict[ast.AST, Columns] = {}
        if _depth(self.tree) > DEEPEST:
            raise MisuseError(f"an expression nests {DEEPEST} levels at most; split it into several checks")
        self._resolve(self.tree, find)
        width = 1 + max((max(columns.indices) for columns in self.signals.values()), default=0)
        try:
            self.width: int = self(np.ones((1, width))).shape[1]
        except ValueError:
            raise MisuseError(
                f'"{text}" joins arrays of different sizes; take elements, as in x[1], or slices'
            ) from None

    def _resolve(self, node: ast.expr, find: Callable[[str], Columns]) -> None:
        operands: list[ast.expr] = []
        match node:
            case ast.Constant(int() | float() as number) if abs(number) < 1e308:
                pass
            case ast.Name(name) if name in CONSTANTS:
                pass
            case ast.Name("time"):
                self.signals[node] = Columns([0], ["time"], "s")
            case ast.Constant(str(name)):
                self.signals[node] = find(name)
            case ast.Name() | ast.Attribute() | ast.Subscript() | ast.Call(ast.Attribute(attr="der")):
                self.signals[node] = find(ast.unparse(node).replace(" ", ""))
            case ast.Call(ast.Name(name), operands, []):
                if name not in FUNCTIONS:
                    raise MisuseError(f'there is no function "{name}"; {suggest(name, FUNCTIONS)}')
                if not operands or FUNCTIONS[name][1] not in (None, len(operands)):
                    raise MisuseError(f"{name}() takes {FUNCTIONS[name][1] or 'one or more'} arguments")
            case ast.BinOp(left, operator, right) if type(operator) in OPERATORS:
                operands = [left, right]
            case ast.UnaryOp(unary, operand) if type(unary) in OPERATORS:
                operands = [operand]
            case ast.BoolOp(_, operands):
                pass
            case ast.Compare(left, comparisons, rights) if all(type(c) in OPERATORS for c in comparisons):
                operands = [left, *rights]
            case _:
                raise MisuseError(
                    f'"{ast.unparse(node)}" is not allowed; use + - * / ** < > ==, and, or, not, and functions'
                )
        for operand in operands:
            self._resolve(operand, find)

    def __call__(self, rows: Block) -> Block:
        with np.errstate(all="ignore"):
            values = self._value(self.tree, rows)
        return values if len(values) == len(rows) else np.repeat(values, len(rows), axis=0)

    def _value(self, node: ast.expr, rows: Block) -> Block:
        if node in self.signals:
            return rows[:, self.signals[node].indices]
        result: Any
        match node:
            case ast.Constant(int() | float() as number):
                result = [[number]]
            case ast.Name(name):
                result = [[CONSTANTS[name]]]
            case ast.Call(ast.Name(name), operands):
                result = FUNCTIONS[name][0](*(self._value(operand, rows) for operand in operands))
            case ast.BinOp(left, operator, right):
                result = OPERATORS[type(operator)](self._value(left, rows), self._value(right, rows))
            case ast.UnaryOp(unary, operand):
                result = OPERATORS[type(unary)](self._value(operand, rows))
            case ast.BoolOp(joint, operands):
                result = functools.reduce(OPERATORS[type(joint)], (self._value(operand, rows) for operand in operands))
            case ast.Compare(left, comparisons, rights):
                terms = [self._value(term, rows) for term in (left, *rights)]
                pairs = (OPERATORS[type(c)](a, b) for a, c, b in zip(terms, comparisons, terms[1:]))
                result = functools.reduce(np.logical_and, pairs)
        return np.asarray(result, dtype=float)

    @property
    def is_condition(self) -> bool:
        return _is_condition(self.tree, self.signals)

    @property
    def labels(self) -> list[str]:
        """One for each column of the result."""
        if self.tree in self.signals:
            return self.signals[self.tree].names
        return [self.text] if self.width == 1 else [f"{self.text} [{i + 1}]" for i in range(self.width)]

    @property
    def unit(self) -> str:
        """Where it plainly follows from the signals' units."""
        return _unit(self.tree, self.signals)

    @property
    def is_si_product(self) -> bool:
        """A product of signals in SI units is in SI units too, unless a number or a function in it converts it."""
        units = [signal.unit for signal in self.signals.values()]
        is_si = all(first_known([unit]) and base_unit(unit) == BaseUnit(base_unit(unit).exponents) for unit in units)
        return bool(units) and is_si and _is_product(self.tree, self.signals)

    @property
    def is_difference(self) -> bool:
        """A difference of temperatures is converted without the offset between their scales."""
        return _is_difference(self.tree, self.signals)


def si_unit_of(unit: str) -> str:
    return ".".join(f"{name}{power}" for name, power in base_unit(unit).exponents) or "1"


def plotted(plot: Plot, find: Callable[[str], Columns]) -> list[tuple[Expression | None, Expression]]:
    """Each signal, after what it is drawn against; None is time."""
    signals = [Expression(text, find) for text in plot.signals]
    pairs = list(zip(itertools.cycle([Expression(text, find) for text in plot.across] or [None]), signals))
    for across, up in pairs:
        if across and across.width not in (1, up.width):
            raise MisuseError(f"x has {across.width} elements and {up.text} has {up.width}; take one, as in x[1]")
    return pairs


def _depth(tree: ast.AST) -> int:
    depth, level = 0, [tree]
    while level := [child for node in level for child in ast.iter_child_nodes(node)]:
        depth += any(isinstance(node, ast.expr) for node in level)
    return depth


def _is_condition(node: ast.expr, signals: Mapping[ast.AST, Columns]) -> bool:
    match node:
        case ast.Compare() | ast.BoolOp() | ast.UnaryOp(ast.Not()) | ast.Call(ast.Name("any" | "all")):
            return True
        case ast.Name("true" | "false") | ast.Constant(bool()):
            return True
        case ast.Call(ast.Name("where"), [_, *branches]):
            return all(_is_condition(branch, signals) for branch in branches)
    return node in signals and signals[node].is_boolean


def _unit(node: ast.expr, signals: Mapping[ast.AST, Columns]) -> str:
    match node:
        case _ if node in signals:
            return signals[node].unit
        case ast.Call(ast.Name("degrees"), [operand]):
            return (_unit(operand, signals) or "rad").replace("rad", "deg")
        case ast.Call(ast.Name("radians"), [operand]):
            return (_unit(operand, signals) or "deg").replace("deg", "rad")
        case ast.Call(ast.Name(name), operands) if name in KEEPS_UNIT:
            return next(filter(None, (_unit(operand, signals) for operand in operands)), "")
        case ast.UnaryOp(ast.USub(), operand):
            return _unit(operand, signals)
        case ast.BinOp(left, ast.Add() | ast.Sub(), right):
            unit = _unit(left, signals) or _unit(right, signals)
            return "" if _is_ice_point(left, unit) or _is_ice_point(right, unit) else unit
    return ""


def _is_ice_point(node: ast.expr, unit: str) -> bool:
    """Added to a temperature, 273.15 may move it to the other scale."""
    match node:
        case ast.Constant(int() | float() as number) if round(number, 0) == 273 and first_known([unit]):
            return base_unit(unit).exponents == base_unit("K").exponents
    return False


def _is_product(node: ast.expr, signals: Mapping[ast.AST, Columns]) -> bool:
    """Of signals and their powers alone, or a sum of such."""
    match node:
        case ast.BinOp(left, ast.Mult() | ast.Div() | ast.Add() | ast.Sub(), right):
            return _is_product(left, signals) and _is_product(right, signals)
        case ast.BinOp(inner, ast.Pow(), _) | ast.UnaryOp(ast.USub(), inner):
            return _is_product(inner, signals)
        case ast.Call(ast.Name("abs" | "sum" | "sqrt" | "norm" | "hypot" | "min" | "max"), operands):
            return all(_is_product(operand, signals) for operand in operands)
    return node in signals


def _is_difference(node: ast.expr, signals: Mapping[ast.AST, Columns]) -> bool:
    match node:
        case ast.BinOp(left, ast.Sub(), right):
            return _is_difference(left, signals) or not _is_difference(right, signals)
        case ast.BinOp(left, ast.Add(), right):
            return all(_is_difference(term, signals) for term in (left, right) if not isinstance(term, ast.Constant))
        case ast.UnaryOp(_, operand):
            return _is_difference(operand, signals)
        case ast.Call(ast.Name(name), operands) if name in KEEPS_UNIT:
            return any(_is_difference(operand, signals) for operand in operands)
    return node in signals and signals[node].is_difference
