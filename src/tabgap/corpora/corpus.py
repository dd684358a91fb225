"""A built corpus: a folder with an index and its shards."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from tabgap import stored
from tabgap.tables.shards import read_shard
from tabgap.tables.table import Table


class Corpus:
    """Opened by the path of its `index.parquet`."""

    def __init__(self, index: stored.AnyPath) -> None:
        self.folder = Path(index).parent
        self.name = self.folder.name
        found = stored.read_frame(index)
        self.skipped = found.loc[found.reason != "", ["table", "reason"]]
        self.index = found[found.reason == ""].drop(columns="reason").set_index("table")
        """By id, in id order: family, source, digest, rows, columns, has_target, shard."""

    def shapes(self) -> list[tuple[int, int]]:
        return list(zip(self.index["rows"].tolist(), self.index["columns"].tolist(), strict=True))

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
