"""A user's function, named as "module:function" or "path/to/file.py:function"."""

import ast
import json
import pkgutil
import sys
from dataclasses import dataclass
from functools import cache
from importlib import import_module, invalidate_caches
from importlib.metadata import distributions
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote, urlparse

from tabgap.errors import TabgapError, suggest

_imported: set[str] = set()


@dataclass(frozen=True)
class UserFunction:
    """Found without importing it, because planning a run must not load torch."""

    root: Path
    """The folder on the import path that holds it."""
    module: str
    name: str
    file: Path

    @classmethod
    def locate(cls, reference: str) -> Self:
        module, _, name = reference.rpartition(":")
        roots = [Path.cwd(), *map(Path, sys.path), *_editable_roots()]
        if module.endswith(".py"):
            roots, module = [Path(module).absolute().parent], Path(module).stem
        for root in roots:
            stem = root.joinpath(*module.split("."))
            for file in (stem / "__init__.py", stem.with_name(f"{stem.name}.py")):
                if file.is_file():
                    return cls(root, module, name, file)
        raise TabgapError(
            f"cannot find the module of {reference!r} in this folder or on the import path. "
            "Give its path, as in priors/my_prior.py:sample."
        )

    def keywords(self) -> list[str] | None:
        """The names that it takes, or None if its source alone does not tell."""
        if not (taken := self._arguments()) or taken.kwarg:
            return None
        return [argument.arg for argument in (*taken.args, *taken.kwonlyargs)]

    def defaults(self) -> dict[str, Any]:
        """Its parameters whose defaults are written as plain constants."""
        if not (taken := self._arguments()):
            return {}
        last = taken.args[len(taken.args) - len(taken.defaults) :]
        given = zip([*last, *taken.kwonlyargs], [*taken.defaults, *taken.kw_defaults], strict=False)
        return {name.arg: of.value for name, of in given if isinstance(of, ast.Constant)}

    def _arguments(self) -> ast.arguments | None:
        try:
            body = ast.parse(self.file.read_bytes(), self.file).body
        except SyntaxError as error:
            raise TabgapError(f"{self.file}, line {error.lineno}: {error.msg}") from None
        for node in reversed(body):
            if isinstance(node, ast.FunctionDef) and node.name == self.name:
                return None if node.decorator_list else node.args
        return None

    def load(self) -> Any:
        if "site-packages" not in self.root.parts:
            first = [str(self.root), str(Path.cwd())]
            sys.path[:] = dict.fromkeys([*first, *sys.path])
            _forget_namesakes(self.root)
            invalidate_caches()
        before = set(sys.modules)
        module = import_module(self.module)
        _imported.update(name for name in sys.modules.keys() - before if _is_users(name))
        imported = getattr(module, "__file__", None)
        if not (imported and self.file.samefile(imported)):
            raise TabgapError(f"{self.file} has the name of another module. Rename it.")
        if not hasattr(module, self.name.partition(".")[0]):
            public = [name for name in vars(module) if not name.startswith("_")]
            raise TabgapError(
                f"{self.file.name} has no {self.name!r}; {suggest(self.name, public)}"
            )
        return pkgutil.resolve_name(f"{self.module}:{self.name}")


def forget_imported() -> None:
    """Have the modules that were imported for a prior imported afresh, as they may be edited."""
    while _imported:
        sys.modules.pop(_imported.pop(), None)


def _is_users(module: str) -> bool:
    file = getattr(sys.modules.get(module), "__file__", None) or sys.prefix
    is_installed = file.startswith((sys.prefix, sys.base_prefix)) or "site-packages" in file
    return not is_installed and module.partition(".")[0] != "tabgap" and file.endswith(".py")


def _forget_namesakes(root: Path) -> None:
    """So that new/prior.py and its neighbours are not taken for those of old/, imported before."""
    for own in pkgutil.iter_modules([str(root)]):
        if not _is_users(own.name):
            continue
        file = Path(sys.modules[own.name].__file__ or "")
        if file.parents[file.stem == "__init__"].resolve() != root.resolve():
            for name in [name for name in sys.modules if name.partition(".")[0] == own.name]:
                del sys.modules[name]


@cache
def _editable_roots() -> list[Path]:
    """Where the packages that were installed with `pip install -e` keep their code."""
    origins = (json.loads(each.read_text("direct_url.json") or "{}") for each in distributions())
    editable = (each["url"] for each in origins if each.get("dir_info", {}).get("editable"))
    projects = sorted(Path(unquote(urlparse(url).path)) for url in editable)
    return [root for project in projects for root in (project, project / "src")]
