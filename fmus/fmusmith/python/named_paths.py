"""Reads from a module's source which files it names, starting from `__file__` or a slave's `resources`."""

import ast
import inspect
import itertools
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# The first marks a path that starts from the module's own place; the second stands for text that only a run knows.
ANCHORED, UNKNOWN = "\x02", "\x01"
MOST_VALUES = 64
JOINING = ("Path", "PurePath", "join", "joinpath", "glob", "iglob")
KEEPING = ("abspath", "realpath", "normpath", "fspath", "str", "resolve", "absolute", "as_posix", "Option", "Parameter")
NOT_READING = re.compile(r"mkdir|makedirs|print|write_(text|bytes)|save(txt|z|fig|mat)?|to_csv|dump|unlink|remove")
METHODS = ("joinpath", "glob", "rglob", "with_name", "with_suffix", "resolve", "absolute", "as_posix")
LOOKING = ("exists", "is_dir", "isdir")


@dataclass(frozen=True)
class NamedPath:
    """`pattern` is absolute, and may hold * and UNKNOWN. A folder that is only named, and not used, is not needed."""

    pattern: str
    line: int
    is_used: bool


def running_nodes(tree: ast.AST) -> Iterator[ast.AST]:
    """All but what stands under `if __name__ == "__main__"` or `if TYPE_CHECKING`."""
    yield tree
    for child in _running_children(tree):
        yield from running_nodes(child)


def _running_children(node: ast.AST) -> Iterator[ast.AST]:
    never = ("__name__ == '__main__'", "TYPE_CHECKING", "typing.TYPE_CHECKING")
    if isinstance(node, ast.If) and ast.unparse(node.test) in never:
        return iter(node.orelse)
    return ast.iter_child_nodes(node)


def named_paths(tree: ast.AST, source: Path, scope: Mapping[str, Any], texts: Mapping[str, str]) -> list[NamedPath]:
    """`scope` has the module's globals, if it was imported; `texts` has the model's options and text parameters."""
    return list(_Reader(tree, source, scope, texts).paths(tree, is_used=True))


def folder_inside(scope: Mapping[str, Any]) -> Path:
    """Where the FMU has the folder of the module with these globals."""
    return Path(*(scope.get("__package__") or "").split("."))


def import_root(source: Path, inside: Path) -> Path:
    """The folder from which the module is imported, which the FMU mirrors."""
    return source.parents[min(len(inside.parts), len(source.parents) - 1)]


def _name_of(node: ast.AST) -> str:
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


class _Reader:
    """Works out the text of expressions. A variable may have the value of any assignment to its name."""

    def __init__(self, tree: ast.AST, source: Path, scope: Mapping[str, Any], texts: Mapping[str, str]) -> None:
        self.source, self.scope, self.texts = source, scope, texts
        self.assigned: dict[str, list[ast.expr]] = defaultdict(list)
        self.known: dict[str, list[str]] = {}
        self.is_anchored = False
        for node in running_nodes(tree):
            self.is_anchored |= _name_of(node) in ("__file__", "resources")
            if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    self.assigned[_name_of(target)].append(node.value)
            elif isinstance(node, ast.For | ast.comprehension) and isinstance(node.iter, ast.List | ast.Tuple):
                self.assigned[_name_of(node.target)] += node.iter.elts

    def paths(self, node: ast.AST, is_used: bool) -> Iterator[NamedPath]:
        if isinstance(node, ast.Call) and _is_not_reading(node):
            # Its arguments may still read, as in print(path.read_text()).
            parts = (*ast.iter_child_nodes(node.func), *node.args)
            reads = [part for part in parts if isinstance(part, ast.Call) and not self.patterns(part)]
            yield from (path for part in reads for path in self.paths(part, is_used=True))
        elif isinstance(node, ast.expr) and (patterns := self.patterns(node)):
            yield from (NamedPath(pattern, node.lineno, is_used) for pattern in patterns)
        else:
            if isinstance(node, ast.Call):
                is_used = _name_of(node.func) not in LOOKING
            elif isinstance(node, ast.stmt):
                is_used = not isinstance(node, ast.Assign | ast.AnnAssign)
            for child in _running_children(node):
                yield from self.paths(child, is_used)

    def patterns(self, node: ast.expr) -> list[str]:
        if isinstance(getattr(node, "ctx", None), ast.Store):
            return []
        patterns = []
        for text in self.values(node):
            if text.startswith(ANCHORED):
                patterns.append(os.path.normpath(text.replace(ANCHORED, "")))
            elif self.is_anchored and re.fullmatch(rf"{UNKNOWN}(/[\w -][\w. -]{{0,199}})+", text):
                # Such as `folder / "gains.csv"`, where the folder comes as an argument.
                beside = self.source.parent / text[2:]
                patterns += [str(beside)] if beside.is_file() else []
        return patterns

    def values(self, node: ast.expr) -> list[str]:
        match node:
            case ast.Constant(str(text)) if "\0" not in text:
                return [text]
            case ast.Name("__file__"):
                return [f"{ANCHORED}{self.source}"]
            case ast.Attribute(attr="resources") | ast.Subscript(slice=ast.Constant("resources")):
                return [f"{ANCHORED}{self.source.parent}"]
            case ast.Attribute(path, "parent") | ast.Call(ast.Name("dirname") | ast.Attribute(attr="dirname"), [path]):
                return self.combined("{}/..", path)
            case ast.Subscript(ast.Attribute(path, "parents"), ast.Constant(int(level))):
                return self.combined("{}" + "/.." * (level + 1), path)
            case ast.Name() | ast.Attribute():
                return self.variable(node)
            case ast.BinOp(left, ast.Div(), right):
                return self.combined("{}/{}", left, right)
            case ast.BinOp(left, ast.Add(), right):
                return self.combined("{}{}", left, right)
            case ast.BinOp(text, ast.Mod()) | ast.Call(ast.Attribute(text, "format")):
                return [re.sub(r"%[\d.]*[a-z]|\{.*?\}", UNKNOWN, value) for value in self.values(text)]
            case ast.JoinedStr(pieces):
                return self.combined("{}" * len(pieces), *pieces)
            case ast.FormattedValue(value):
                return self.values(value)
            case ast.IfExp(_, one, other):
                return [*self.values(one), *self.values(other)]
            case ast.Call():
                return self.result(node)
        return [UNKNOWN]

    def result(self, call: ast.Call) -> list[str]:
        name, pieces = _name_of(call.func), call.args
        # A method starts from its object, and a function of a module does not.
        if isinstance(call.func, ast.Attribute) and name in METHODS and _name_of(call.func.value) != "glob":
            pieces = [call.func.value, *pieces]
        if pieces and name in JOINING:
            return self.combined("/".join(["{}"] * len(pieces)), *pieces)
        if pieces and name in KEEPING:
            return self.values(pieces[0])
        if len(pieces) == 2 and name in ("with_name", "rglob"):
            return self.combined("{}/../{}" if name == "with_name" else "{}/**/{}", *pieces)
        if len(pieces) == 2 and name == "with_suffix":
            paths, suffixes = map(self.values, pieces)
            return [re.sub(r"\.\w+$", "", path) + suffix for path in paths for suffix in suffixes]
        return [UNKNOWN]

    def combined(self, template: str, *pieces: ast.expr) -> list[str]:
        choices = itertools.islice(itertools.product(*map(self.values, pieces)), MOST_VALUES)
        return [template.format(*choice) for choice in choices]

    def variable(self, node: ast.Name | ast.Attribute) -> list[str]:
        name = _name_of(node)
        if isinstance(node, ast.Attribute) and name in self.texts:
            return [self.texts[name]]
        if name not in self.assigned:
            return [self.imported(node)]
        if name not in self.known:
            self.known[name] = [UNKNOWN]
            self.known[name] = list(dict.fromkeys(text for value in self.assigned[name] for text in self.values(value)))
        return self.known[name]

    def imported(self, node: ast.Name | ast.Attribute) -> str:
        """Another module may have made the path."""
        value = None
        if isinstance(node, ast.Name):
            value = self.scope.get(node.id)
        elif isinstance(node.value, ast.Name) and inspect.ismodule(module := self.scope.get(node.value.id)):
            value = vars(module).get(node.attr)
        if not isinstance(value, str | Path):
            return UNKNOWN
        root = import_root(self.source, folder_inside(self.scope))
        return f"{ANCHORED}{value}" if Path(value).is_relative_to(root) else str(value)


def _is_not_reading(call: ast.Call) -> bool:
    if _name_of(call.func) == "open":
        modes = (getattr(argument, "value", "") for argument in (*call.args, *(k.value for k in call.keywords)))
        return any(isinstance(mode, str) and re.fullmatch("[wax][bt+]*", mode) for mode in modes)
    is_appending_a_path = _name_of(call.func) in ("insert", "append") and ast.unparse(call.func).startswith("sys.path")
    return is_appending_a_path or bool(NOT_READING.fullmatch(_name_of(call.func)))
