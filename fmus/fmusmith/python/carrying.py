"""Finds the user's own modules and data files that a Python FMU must carry, and the packages that it cannot."""

import ast
import glob
import importlib.machinery
import importlib.util
import os
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from importlib import metadata
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from fmusmith.language.reach import nested_codes
from fmusmith.python.named_paths import UNKNOWN, NamedPath, folder_inside, import_root, named_paths, running_nodes
from fmusmith.support.errors import InputError, explain, is_users, place

LARGEST_LOAD, MOST_FILES = 1 << 30, 50_000
# How a pickle, bare or inside NumPy's or PyTorch's files, starts, and how it names a class's module.
PICKLE_STARTS = (b"\x80", b"\x93NUMPY", b"PK")
PICKLED_MODULE = re.compile(rb"(?s)\x8c.([\w.]+)\x94\x8c.[\w.]+\x94\x93|c([A-Za-z_][\w.]*)\n[\w.]+\n")


class CarriedFiles:
    """`files` has each file under the path at which its module's name finds it."""

    def __init__(self, reached: Collection[FunctionType], texts: Mapping[str, str] | None = None) -> None:
        """The model may call the `reached` functions. Its `texts`, options and text parameters, may name files."""
        self.files: dict[str, bytes] = {}
        self.sources: dict[str, Path] = {}
        self.packages: set[str] = set()
        # Files that the code names and the FMU lacks: the hidden ones, and by file and line those above its folder.
        self.hidden: set[str] = set()
        self.outside: dict[tuple[str, int], Path] = {}
        self._reached, self._texts = reached, texts or {}
        self._seen: set[str] = set()
        self._listed: set[Path] = set()
        self._bytes = 0

    def add_module(self, name: str) -> None:
        package, parent = name.partition(".")[0], name.rpartition(".")[0]
        if not name or name in self._seen or package in ("pythonfmu", "__main__", *sys.stdlib_module_names):
            return
        self._seen.add(name)
        self.add_module(parent)
        spec = _find(name)
        if spec is None or spec.origin is None:
            return
        if not is_users(spec.origin) or package == "fmusmith_harness":
            self.packages.add(package)
            return
        source = self.sources[name] = Path(spec.origin).absolute()
        if not source.is_file():
            raise InputError(f"{source}: the module {name} is no longer there; put it back, or start Python again")
        is_package = spec.submodule_search_locations is not None
        inside = Path(*name.split("."), source.name) if is_package else Path(*name.split("."))
        self._add(source, inside if is_package else inside.with_suffix(source.suffix))
        if source.suffix == ".py":
            tree = _parsed(source)
            for imported in _imports(tree, name if is_package else parent):
                self.add_module(imported)
            scope = vars(sys.modules[name]) if name in sys.modules else {}
            idle = self._idle_lines(tree, scope)
            for path in named_paths(tree, source, scope, self._texts):
                if path.line not in idle or os.path.isfile(path.pattern):  # noqa: PTH113
                    self._add_named(path, source, inside.parent)

    def _idle_lines(self, tree: ast.Module, scope: Mapping[str, Any]) -> set[int]:
        """Those of functions that nothing calls, such as the one that trained a network on a folder of data."""
        mentioned = {node.id for node in running_nodes(tree) if isinstance(node, ast.Name)}
        return {
            line
            for node in tree.body
            if isinstance(node, ast.FunctionDef) and node.name not in mentioned
            if isinstance(function := scope.get(node.name), FunctionType) and function not in self._reached
            for line in range(node.lineno, (node.end_lineno or 0) + 1)
        }

    def add_lines(self, scope: Mapping[str, Any], lines: Collection[int]) -> None:
        """The data that these lines of a module name. Its functions travel without it, as those of a script do."""
        source = Path(scope["__file__"]).absolute()
        if source.suffix == ".py" and source.is_file():
            for path in named_paths(_parsed(source), source, scope, self._texts):
                if path.line in lines:
                    self._add_named(path, source, folder_inside(scope))

    def add_class(self, cls: type) -> None:
        """Its `files`, which lie beside the module that lists them. They come first, and overrule our guesses."""
        for base in cls.__mro__:
            scope = vars(sys.modules[base.__module__]) if base.__module__ in sys.modules else {}
            folder = Path(scope.get("__file__") or "notebook").absolute().parent
            patterns = vars(base).get("files", ())
            patterns = [patterns] if isinstance(patterns, str | Path) else patterns
            for pattern in map(str, patterns if isinstance(patterns, list | tuple | set) else ()):
                is_inside = pattern and not Path(pattern).is_absolute() and ".." not in Path(pattern).parts
                found = _files_matching(folder, pattern) if is_inside and "\0" not in pattern else []
                if not found:
                    raise InputError(
                        f'{base.__name__}.files: no "{pattern}" is beside or below its module; move it there'
                    )
                self._listed.update(folder / name for name in found)
                self._add_data(folder, found, folder_inside(scope))

    def add_imports_of_listed_modules(self) -> None:
        for path in sorted(self._listed):
            if path.suffix == ".py" and (spec := _find(path.stem)) and spec.origin == str(path):
                self.add_module(path.stem)

    def _add_named(self, named: NamedPath, source: Path, inside: Path) -> None:
        path, root = Path(named.pattern), import_root(source, inside)
        if source.is_relative_to(path) or len(named.pattern) > 4000 or any(len(part) > 200 for part in path.parts):
            return
        if not path.is_relative_to(root):
            if named.is_used and path.exists():
                self.outside[str(source), named.line] = path
            return
        relative = path.relative_to(root)
        if any(part.startswith(".") for part in relative.parts) or _leads_to_hidden_file(path):
            if path.exists():
                self.hidden.add(relative.as_posix())
        elif path.is_file():
            self._add_data(root, [relative], Path())
        elif named.is_used or not path.is_dir():
            fixed = Path(re.split(f"[*{UNKNOWN}]", named.pattern)[0] + "_").parent if not path.is_dir() else path
            # With nothing but a variable to go by, every file beside the module would match.
            is_vague = re.match(rf"{UNKNOWN}|[*/\\]+$", named.pattern.removeprefix(str(source.parent))[1:])
            is_listed = fixed != source.parent and any(listed.is_relative_to(fixed) for listed in self._listed)
            if not (is_vague or is_listed):
                self._add_data(root, _files_matching(root, re.sub(f"{UNKNOWN}+", "*", str(relative))), Path())

    def _add_data(self, folder: Path, names: Collection[Path], inside: Path) -> None:
        new = [name for name in names if (inside / name).as_posix() not in self.files]
        size = self._bytes + sum((folder / name).stat().st_size for name in new)
        if size > LARGEST_LOAD or len(self.files) + len(new) > MOST_FILES:
            raise InputError(
                f"{folder / new[0].parts[0]}: an FMU carries 1 GiB and {MOST_FILES} files at most; list the ones "
                "that it needs in `files`, or pass their path in a String parameter"
            )
        for name in new:
            content = self._add(folder / name, inside / name)
            if content.startswith(PICKLE_STARTS):
                for module in {b"".join(match).decode() for match in PICKLED_MODULE.findall(content)}:
                    self.add_module(module if all(map(str.isidentifier, module.split("."))) else "")

    def _add(self, path: Path, inside: Path) -> bytes:
        try:
            content = self.files[inside.as_posix()] = path.read_bytes()
        except OSError as error:
            raise InputError(f"{path}: cannot be read ({error.strerror}), and the FMU needs it") from None
        self._bytes += len(content)
        return content

    def refuse_outside(self, running: Iterable[CodeType]) -> None:
        lines = lines_of(running)
        for (source, line), path in self.outside.items():
            if (source, line) in lines:
                raise InputError(
                    f"{place(source, line)}: an FMU cannot carry {path}, which is above the module's folder; "
                    "move it beside the module, or pass its path in a String parameter"
                )

    def requirements(self) -> list[str]:
        """The distributions of the imported packages, as pip takes them."""
        known = _distributions()
        names = {name for package in self.packages for name in known.get(package, [])}
        return [f"{name}>={metadata.version(name)}" for name in sorted(names)]


_distributions = cache(metadata.packages_distributions)


def lines_of(codes: Iterable[CodeType]) -> set[tuple[str, int]]:
    nested = (inner for code in codes for inner in nested_codes(code))
    return {(str(Path(code.co_filename).absolute()), line) for code in nested for *_, line in code.co_lines() if line}


def _files_matching(folder: Path, pattern: str) -> list[Path]:
    """As in a shell, only a pattern that spells the dot finds a hidden file. A folder stands for all that is in it."""

    def matches(text: str) -> list[Path]:
        # Unlike pathlib's, this glob passes over hidden files.
        return [Path(name) for name in glob.glob(text, root_dir=folder, recursive=True)]  # noqa: PTH207

    named = [Path(pattern)] if (folder / pattern).exists() else matches(pattern)
    below = [name for top in named if (folder / top).is_dir() for name in matches(f"{glob.escape(str(top))}/**")]
    return sorted(
        name
        for name in {*named, *below}
        if (folder / name).is_file()
        and "__pycache__" not in name.parts
        and (name == Path(pattern) or name.name.startswith(".") or not _leads_to_hidden_file(folder / name))
    )


def _leads_to_hidden_file(path: Path) -> bool:
    return path.is_symlink() and path.resolve().name.startswith(".")


def _parsed(source: Path) -> ast.Module:
    try:
        return ast.parse(source.read_bytes(), source)
    except SyntaxError as error:
        raise InputError(explain(error, source.name)) from None


def _find(name: str) -> importlib.machinery.ModuleSpec | None:
    """Without running the module, or its parents."""
    if name in sys.modules:
        return getattr(sys.modules[name], "__spec__", None)
    parent = name.rpartition(".")[0]
    if not parent:
        return importlib.util.find_spec(name)
    spec = _find(parent)
    folders = spec and spec.submodule_search_locations
    return importlib.machinery.PathFinder.find_spec(name, list(folders)) if folders else None


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    for node in running_nodes(tree):
        match node:
            case ast.Import(aliases):
                yield from (alias.name for alias in aliases)
            case ast.ImportFrom(name, aliases, level) if level <= len(package.split(".")) and (package or not level):
                module = importlib.util.resolve_name("." * level + (name or ""), package)
                yield from (module, *(f"{module}.{alias.name}" for alias in aliases))
            case ast.Call(
                ast.Name("import_module" | "__import__") | ast.Attribute(attr="import_module"),
                [ast.Constant(str(name)), *_],
            ) if not name.startswith("."):
                yield name
