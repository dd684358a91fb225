"""Short digests of what Snakemake cannot see change: imported code and input folders."""

import ast
import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import product
from pathlib import Path

LIBRARY = Path(__file__).parent


def of_values(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def of_files(paths: Iterable[Path]) -> str:
    """Changes when a file is added, removed, resized or saved again. Reads no content."""
    stats = ((str(path), path.stat()) for path in sorted(paths))
    return of_values([(name, stat.st_size, stat.st_mtime_ns) for name, stat in stats])


def of_code(path: Path, roots: Sequence[Path] = ()) -> str:
    """Covers `path` and every module below `roots` that it imports, directly or not.

    Without `roots`, it follows imports of tabgap alone.
    """
    found, waiting = {path}, [path]
    while waiting:
        imported = set(_imported_files(waiting.pop(), tuple(roots))) - found
        found |= imported
        waiting += imported
    return of_values(sorted(hashlib.sha256(file.read_bytes()).hexdigest() for file in found))


def _imported_files(path: Path, roots: tuple[Path, ...]) -> Iterator[Path]:
    for level, parts in _imports(path.read_bytes()):
        if level:
            bases: tuple[Path, ...] = (path.parents[level - 1],)
            yield from bases[0].glob("__init__.py")  # which may define the name
        else:
            bases = roots or ((LIBRARY.parent,) if parts[0] == LIBRARY.name else ())
        for base, depth in product(bases, range(1, len(parts) + 1)):
            module = base.joinpath(*parts[:depth])
            candidates = (module.with_suffix(".py"), module / "__init__.py")
            yield from (file for file in candidates if file.is_file())


@cache
def _imports(source: bytes) -> list[tuple[int, list[str]]]:
    """Each imported dotted name, with the number of leading dots."""
    try:
        tree = ast.parse(source)
    except SyntaxError:
        return []  # the job that imports it shows the user where
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [(0, alias.name.split(".")) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            package = node.module.split(".") if node.module else []
            names += [(node.level, [*package, alias.name]) for alias in node.names]
    return names
