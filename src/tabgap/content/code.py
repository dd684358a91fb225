"""The digest of one of tabgap's functions or classes, with everything that it can reach.

Names are followed from definition to definition, so a change to a neighbour in the same module
changes nothing. An outside package counts through its version.
"""

import ast
import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import TypedDict

from tabgap.content import digests

LIBRARY = Path(__file__).parents[1]
_ON_IMPORT = ""  # the name under which a module's other statements are filed
_DISTRIBUTIONS = {"sklearn": "scikit-learn", "yaml": "pyyaml"}
_RUNS_ON = {"tabicl": ("torch", "xgboost", "sklearn")}
_UNDER_EVERYTHING = ("numpy", "scipy", "pandas")


class _Outline(TypedDict):
    """A module's top-level names."""

    digests: dict[str, str]
    uses: dict[str, list[str]]
    """The full dotted names that each definition mentions, or that an imported name stands for."""


@cache
def of_definition(dotted: str) -> str:
    """The digest of a definition such as `tabgap.gap.comparison.measure`, or of a whole module."""
    found: dict[tuple[str, str], str] = {}
    packages, waiting = set(_UNDER_EVERYTHING), [dotted]
    while waiting:
        if (package := (name := waiting.pop()).partition(".")[0]) != LIBRARY.name:
            packages |= {package, *_RUNS_ON.get(package, ())}
            continue
        module, outline, member = _locate(name)
        for each in [member, _ON_IMPORT] if member else outline["uses"]:
            if each in outline["uses"] and (module, each) not in found:
                found[module, each] = outline["digests"].get(each, "")
                waiting += outline["uses"][each]
    versions = {name: package_version(name) for name in packages - sys.stdlib_module_names}
    return digests.of_values(sorted(found.items()), versions, sys.version_info[:2])


@cache
def package_version(name: str) -> str:
    try:
        return version(_DISTRIBUTIONS.get(name, name))
    except PackageNotFoundError:
        return "not installed"


@cache
def _locate(dotted: str) -> tuple[str, _Outline, str]:
    """The longest part of the name that is a module, its outline, and the name inside it."""
    parts = dotted.split(".")
    for depth in range(len(parts), 0, -1):
        stem = LIBRARY.parent.joinpath(*parts[:depth])
        for file in (stem.with_suffix(".py"), stem / "__init__.py"):
            if file.is_file():
                return ".".join(parts[:depth]), _outline_of(file), "".join(parts[depth:][:1])
    raise ModuleNotFoundError(dotted)


@cache
def _outline_of(file: Path) -> _Outline:
    return digests.remembered(file, _outline, (LIBRARY, Path(__file__).stat().st_ctime_ns))


def _outline(file: Path) -> _Outline:
    tree = digests.parse_without_docstrings(file.read_bytes())
    module = ".".join(file.relative_to(LIBRARY.parent).with_suffix("").parts)
    statements = defaultdict(list)
    for statement in tree.body:
        if not _is_import(statement):
            for name in _defined_by(statement):
                statements[name].append(statement)
    for name in _imported_names(tree).keys() & statements.keys():
        statements[_ON_IMPORT] += statements[name]  # it changes an object of another module

    meanings = _imported_names(tree)
    uses = {name: sorted(targets) for name, targets in meanings.items()}
    for name in statements:
        meanings[name].add(f"{module.removesuffix('.__init__')}.{name}")
    for name, own in statements.items():
        mentioned = (each for statement in own for each in _mentions(statement))
        uses[name] = sorted({to + rest for head, rest in mentioned for to in meanings[head]})
    return {
        "digests": {
            name: digests.of_values(*map(ast.dump, own), uses[name])
            for name, own in statements.items()
        },
        "uses": uses,
    }


def _is_import(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.If):  # as under `if TYPE_CHECKING`
        return all(map(_is_import, [*statement.body, *statement.orelse]))
    return isinstance(statement, ast.Import | ast.ImportFrom)


def _defined_by(statement: ast.stmt) -> list[str]:
    """The names that a statement binds or, as in `REGISTRY["new"] = ...`, changes."""
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return [statement.name]
    if not isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign):
        return [_ON_IMPORT]
    targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
    return [node.id for each in targets for node in ast.walk(each) if isinstance(node, ast.Name)]


def _imported_names(tree: ast.AST) -> defaultdict[str, set[str]]:
    meanings = defaultdict(set)
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            for alias in node.names:
                meanings[alias.asname or alias.name].add(f"{node.module}.{alias.name}")
        elif isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                meanings[alias.asname or top].add(alias.name if alias.asname else top)
    return meanings


def _mentions(node: ast.AST) -> Iterator[tuple[str, str]]:
    """Each name under a node, with the attributes that follow it: `np` and `.random.seed`."""
    attributes = ""
    while isinstance(node, ast.Attribute):
        attributes, node = f".{node.attr}{attributes}", node.value
    if isinstance(node, ast.Name):
        yield node.id, attributes
    for child in ast.iter_child_nodes(node):
        yield from _mentions(child)
