"""Finds the user's own modules and data files that a Python FMU must carry, and the packages that it cannot."""

import ast
import importlib.machinery
import importlib.util
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import metadata
from pathlib import Path

from fmusmith.errors import InputError, is_users

LARGEST_LOAD = 1 << 30
CARRIED_ANYWAY = ("fmusmith", "pythonfmu")


class Cargo:
    """`files` has each file under the path at which its module's name finds it."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}
        self.packages: set[str] = set()
        self._seen: set[str] = set()

    def add_module(self, name: str) -> None:
        if not name or name in self._seen or name.partition(".")[0] in (*CARRIED_ANYWAY, *sys.stdlib_module_names):
            return
        self._seen.add(name)
        parent = name.rpartition(".")[0]
        self.add_module(parent)
        spec = _find(name)
        if spec is None or spec.origin is None:
            return
        if not is_users(spec.origin):
            self.packages.add(name.partition(".")[0])
            return
        source = Path(spec.origin)
        is_package = spec.submodule_search_locations is not None
        inside = (
            Path(*name.split("."), source.name) if is_package else Path(*name.split(".")).with_suffix(source.suffix)
        )
        self.files[inside.as_posix()] = source.read_bytes()
        if source.suffix == ".py":
            tree = ast.parse(self.files[inside.as_posix()])
            for imported in _imports(tree, name if is_package else parent):
                self.add_module(imported)
            named = [text for text in _joined_paths(tree) if _is_inside(text) and (source.parent / text).is_file()]
            self.add_data(source.parent, named, inside.parent)

    def add_class(self, cls: type) -> None:
        """Its `files`, which lie beside the module that lists them."""
        for base in cls.__mro__:
            module = sys.modules.get(base.__module__)
            folder = Path(getattr(module, "__file__", None) or "notebook").absolute().parent
            patterns = vars(base).get("files", ())
            patterns = [patterns] if isinstance(patterns, str) else patterns
            for pattern in patterns if isinstance(patterns, list | tuple) else ():
                found = sorted(folder.glob(pattern)) if _is_inside(pattern) else []
                if not found:
                    raise InputError(
                        f'{base.__name__}.files: no "{pattern}" is beside or below its module; move it there'
                    )
                paths = [file for path in found for file in (path, *sorted(path.rglob("*"))) if file.is_file()]
                inside = Path(*(getattr(module, "__package__", None) or "").split("."))
                self.add_data(folder, (path.relative_to(folder) for path in paths), inside)

    def add_data(self, folder: Path, names: Iterable[str | Path], inside: Path) -> None:
        for name in names:
            if (folder / name).stat().st_size + sum(map(len, self.files.values())) > LARGEST_LOAD:
                raise InputError(f"{name}: an FMU carries 1 GiB at most; pass the file's path in a String parameter")
            self.files[(inside / name).as_posix()] = (folder / name).read_bytes()

    def requirements(self) -> list[str]:
        """The distributions of the imported packages, as pip takes them."""
        known = _distributions()
        names = {name for package in self.packages for name in known.get(package, [])}
        return [f"{name}>={metadata.version(name)}" for name in sorted(names)]


_distributions = cache(metadata.packages_distributions)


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
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (module, *(f"{module}.{alias.name}" for alias in node.names))


def _is_inside(text: str) -> bool:
    return 0 < len(text) < 200 and "\0" not in text and not Path(text).is_absolute() and ".." not in Path(text).parts


def _joined_paths(tree: ast.AST) -> Iterator[str]:
    """The literal ends of paths such as Path(__file__).parent / "data" / "gains.csv"."""
    if not {"__file__", "resources"} & {getattr(node, "id", getattr(node, "attr", "")) for node in ast.walk(tree)}:
        return
    for node in ast.walk(tree):
        pieces: list[ast.expr] = []
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("with_name", "join", "joinpath", "Path")):
            pieces = node.args
        while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
            pieces, node = [node.right, *pieces], node.left
        yield "/".join(
            piece.value for piece in pieces if isinstance(piece, ast.Constant) and isinstance(piece.value, str)
        )
