"""A prior's tables as an earlier run drew them."""

import shutil
from functools import partial
from pathlib import Path

from tabgap import stored
from tabgap.corpora.corpus import Corpus
from tabgap.errors import TabgapError
from tabgap.tables.source import Entry, Request, Source

_SHAPES = "shapes_from.json"
"""Absent if the prior cannot be given shapes."""


class Kept(Source):
    """A copy of a prior's folder under `results/corpora`, as `tabgap compare --name` makes."""

    is_synthetic = True
    has_targets = True

    path: Path
    """The folder, with its index.parquet."""

    def check(self) -> None:
        if not (self.path / "index.parquet").is_file():
            raise TabgapError(f"{self.path} holds no kept run")

    def was_given_shapes(self) -> bool:
        return (self.path / _SHAPES).exists()

    def require_shapes(self, donor: str | None) -> None:
        """Shapes alone can decide which of two priors is closer, so both must have the same."""
        if self.was_given_shapes() and (own := stored.read_json(self.path / _SHAPES)) != donor:
            had, fix = (f"the shapes of {own}", own) if own else ("its own shapes", "--own-shapes")
            raise TabgapError(
                f"{self.path.name} was kept with {had}, and the other priors would not have them. "
                f"Compare with {fix}, or keep it again."
            )

    def files(self) -> list[Path]:
        return sorted(self.path.glob("*.parquet"))

    def entries(self, request: Request) -> list[Entry]:
        tables = dict(Corpus(self.path / "index.parquet").stream())
        return [Entry(id, partial(tables.__getitem__, id)) for id in sorted(tables)]


def keep(built: Path, prior: Source, destination: Path) -> None:
    """Copy a built corpus, so that `destination` is whole or absent."""
    partial_copy = destination.with_name(f".{destination.name}.partial")
    shutil.copytree(built, partial_copy, dirs_exist_ok=True)
    if prior.takes_shapes():
        stored.write_json(getattr(prior, "shapes_from", None), partial_copy / _SHAPES)
    partial_copy.rename(destination)
