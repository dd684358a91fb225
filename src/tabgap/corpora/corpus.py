"""A built corpus: a folder with an index and its shards."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from tabgap import stored
from tabgap.tables.shards import read_shard
from tabgap.tables.table import Table

WIDEST_ASKED = 2048
"""TabICL's causal models grow with the square of the width, to gigabytes beyond this."""


class Corpus:
    """Opened by the path of its `index.parquet`."""

    def __init__(self, index: stored.AnyPath) -> None:
        self.folder = Path(index).parent
        self.name = self.folder.name
        found = stored.read_frame(index)
        self.skipped = found.loc[found.reason != "", ["table", "reason"]]
        self.index = found[found.reason == ""].drop(columns="reason").set_index("table")
        """By id, in id order: family, source, digest, rows, columns, has_target, shard."""

    def shapes(self, ids: Iterable[str] | None = None) -> list[tuple[int, int]]:
        """The rows and columns to ask of a prior, for these tables or for all."""
        chosen = self.index if ids is None else self.index.loc[list(ids)]
        columns = chosen["columns"].clip(upper=WIDEST_ASKED)
        return list(zip(chosen["rows"].tolist(), columns.tolist(), strict=True))

    def stream(self, ids: Iterable[str] | None = None) -> Iterator[tuple[str, Table]]:
        """Tables one at a time, in an order that depends on the shard count."""
        chosen = self.index if ids is None else self.index.loc[list(ids)]
        for shard, listed in chosen.groupby("shard"):
            yield from read_shard(self.folder / f"shard-{shard}.parquet", set(listed.index))

    def load(self, ids: Iterable[str] | None = None) -> list[Table]:
        """Tables in the order of `ids`, or of the index."""
        order = list(self.index.index if ids is None else ids)
        tables = dict(self.stream(order))
        return [tables[id] for id in order]
