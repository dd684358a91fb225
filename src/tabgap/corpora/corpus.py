"""A built corpus, and the counts of what it found, used and skipped."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pandas as pd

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


def counts(corpora: Sequence[Corpus]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "corpus": corpus.name,
            "found": len(corpus.index) + len(corpus.skipped),
            "used": len(corpus.index),
            "skipped": len(corpus.skipped),
            "families": corpus.index.family.nunique(),
            "sources": corpus.index.source.nunique(),
        }
        for corpus in corpora
    )


def skipped(corpora: Sequence[Corpus]) -> pd.DataFrame:
    frames = [corpus.skipped.assign(corpus=corpus.name) for corpus in corpora]
    return pd.concat(frames, ignore_index=True)[["corpus", "table", "reason"]]


def in_both(pairs: Iterable[tuple[Corpus, Corpus]]) -> pd.DataFrame:
    """The tables that a pair's comparison leaves out because both corpora have them."""
    frames = [
        pd.merge(
            a.index.reset_index(), b.index.reset_index(), on="digest", suffixes=("_a", "_b")
        ).assign(a=a.name, b=b.name)
        for a, b in pairs
    ]
    return pd.concat(frames, ignore_index=True)[["a", "b", "table_a", "table_b"]]
