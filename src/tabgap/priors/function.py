"""A user's function, named as "module:function" or "path/to/file.py:function"."""

import ast
import os
import pkgutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from tabgap import fingerprint
from tabgap.errors import TabgapError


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
        roots = [Path.cwd(), *map(Path, sys.path)]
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

    def fingerprint(self) -> str:
        """Covers its module and the local modules that this imports, or its installed package."""
        if "site-packages" in self.root.parts:
            package = self.root / self.module.partition(".")[0]
            return fingerprint.of_files({self.file, *package.rglob("*.py")})
        on_path = [Path(entry) for entry in os.getenv("PYTHONPATH", "").split(os.pathsep) if entry]
        return fingerprint.of_code(self.file, [self.root, Path.cwd(), *on_path])

    def keywords(self) -> list[str] | None:
        """The names that it takes, or None if its source alone does not tell."""
        try:
            body = ast.parse(self.file.read_bytes(), self.file).body
        except SyntaxError as error:
            raise TabgapError(f"{self.file}, line {error.lineno}: {error.msg}") from None
        for node in reversed(body):
            if isinstance(node, ast.FunctionDef) and node.name == self.name:
                if node.decorator_list or node.args.kwarg:
                    return None
                return [argument.arg for argument in (*node.args.args, *node.args.kwonlyargs)]
        return None

    def load(self) -> Any:
        for folder in (str(Path.cwd()), str(self.root)):
            if folder not in sys.path[:2] and "site-packages" not in folder:
                sys.path.insert(0, folder)
        return pkgutil.resolve_name(f"{self.module}:{self.name}")
