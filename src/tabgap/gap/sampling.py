"""Which tables, cut to how many rows, a comparison uses.

Works on corpus indexes: frames by table id, with family, source, digest and rows.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tabgap.errors import TooFewTables
from tabgap.gap.discriminator import MIN_FAMILIES
from tabgap.seeds import rng_for

SELF = "_self"
BY_SOURCE = "_by_source"
MIN_SOURCES = 10


@dataclass(frozen=True)
class Draw:
    """Each side's rows of its index. `rows` is the length to cut a table to."""

    a: pd.DataFrame
    b: pd.DataFrame

    def with_matched_rows(self) -> "Draw":
        """Sort both sides by length, pair them off, and cut the longer of each pair."""
        return Draw(_cut_to(self.a, self.b), _cut_to(self.b, self.a))


def _cut_to(side: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    own = side.sort_values("rows", kind="stable")
    # Sides of unequal size are paired by quantile.
    partner = ((np.arange(len(own)) + 0.5) * len(other) / len(own)).astype(int)
    return own.assign(rows=np.minimum(own["rows"], np.sort(other["rows"])[partner]))


def shuffled(index: pd.DataFrame, *identity: object) -> pd.DataFrame:
    return index.iloc[rng_for("sample", *identity).permutation(len(index))]


def without_shared(a: pd.DataFrame, b: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Both indexes, less the tables that are in both."""
    return a[~a.digest.isin(b.digest)], b[~b.digest.isin(a.digest)]


def draw_pair(
    a: pd.DataFrame, b: pd.DataFrame, names: tuple[str, str], size: int | None, seed: object
) -> Draw:
    """`size` tables a side, or as many as the smaller has. None takes every table."""
    own_a, own_b = without_shared(a, b)
    sides = shuffled(own_a, names[0], seed), shuffled(own_b, names[1], seed)
    shared = len(a) - len(own_a)
    cause = f" after leaving out {shared} tables that are in both" if shared else ""
    return _equal_sides(*sides, size, f"{names[0]} against {names[1]}{cause}")


def draw_together(
    indexes: Mapping[str, pd.DataFrame], size: int, seed: object, match_rows: bool
) -> dict[str, pd.DataFrame]:
    """Equal samples of several priors and, last, one real corpus, all cut to the same rows."""
    *priors, real = indexes
    sides = dict(indexes)
    for name in priors:
        sides[name], own = without_shared(indexes[name], indexes[real])
        sides[real] = sides[real][sides[real].index.isin(own.index)]
    size = min(size, *map(len, sides.values()))
    sides = {name: shuffled(side, name, seed)[:size] for name, side in sides.items()}
    for name in priors:
        _equal_sides(sides[name], sides[real], size, f"{name} against {real}")
    if not match_rows:
        return sides
    shortest = np.min([np.sort(side["rows"]) for side in sides.values()], axis=0)
    return {name: _cut_to(side, pd.DataFrame({"rows": shortest})) for name, side in sides.items()}


def draw_self(index: pd.DataFrame, name: str, size: int, seed: int) -> Draw:
    """Two disjoint random samples."""
    mixed = shuffled(index, name, SELF, seed)
    return _equal_sides(mixed[0::2], mixed[1::2], size, f"{name} split in two")


def draw_by_source(index: pd.DataFrame, name: str, size: int, seed: int) -> Draw:
    """Two samples with no source in common."""
    counts = index.source.value_counts().sort_index()
    if len(counts) < MIN_SOURCES:
        raise TooFewTables(f"{name} has {len(counts)} sources, and needs {MIN_SOURCES}")
    in_a, lead = set(), 0
    for source, tables in shuffled(counts.to_frame(), name, BY_SOURCE, seed)["count"].items():
        if lead <= 0:
            in_a.add(source)
        lead += tables if lead <= 0 else -tables
    mixed = shuffled(index, name, seed)
    is_a = mixed.source.isin(in_a)
    return _equal_sides(mixed[is_a], mixed[~is_a], size, f"{name} split by source")


YARDSTICKS = {SELF: draw_self, BY_SOURCE: draw_by_source}


def shown_as(a: str, b: str) -> str:
    """B's name in the result tables."""
    return {SELF: a, BY_SOURCE: f"{a}:by_source"}.get(b, b)


def share_of(side: pd.DataFrame, part: int, parts: int) -> pd.DataFrame:
    """One job's tables: neighbours in the corpus's shards, so that it reads few of them."""
    stored_order = side.sort_index().sort_values("shard", kind="stable")
    return stored_order[len(side) * part // parts : len(side) * (part + 1) // parts]


def _equal_sides(a: pd.DataFrame, b: pd.DataFrame, size: int | None, what: str) -> Draw:
    if size is not None:
        size = min(size, len(a), len(b))
    draw = Draw(a[:size], b[:size])
    families = min(draw.a.family.nunique(), draw.b.family.nunique())
    if families < MIN_FAMILIES:
        tables = min(len(draw.a), len(draw.b))
        fix = "; raise sample_size, or set `families: false`" if tables >= MIN_FAMILIES else ""
        raise TooFewTables(
            f"{what} leaves a side {tables} tables in {families} families, "
            f"and {MIN_FAMILIES} are needed{fix}"
        )
    return draw
