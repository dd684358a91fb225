"""Setting several collections of tables against the same real ones, at equal n and rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from tabgap import stored
from tabgap.corpora.build import load_records
from tabgap.corpora.corpus import Corpus
from tabgap.errors import TooFewTables
from tabgap.features.preprocess import Preprocess
from tabgap.features.profile import FeatureSettings
from tabgap.features.sets import FEATURE_SETS
from tabgap.gap.comparison import featurize_side, measure
from tabgap.gap.sampling import draw_together, shuffled
from tabgap.gap.settings import CoverageSettings
from tabgap.settings import Settings
from tabgap.tables.shards import Record, list_records, list_shard, read_shard
from tabgap.tables.source import Request, Source
from tabgap.tables.table import Table

_REAL = "the real tables"  # no corpus can have this name
_SPARE_DRAWS = 1.05  # so that a few failed draws do not lower n


class Protocol(Settings):
    """The keys of the config that decide how a gap is measured."""

    sample_size: int = 500
    bootstrap_rounds: int = 20
    min_rows: int = 64
    match_rows: bool = True
    preprocess: Preprocess = "raw"
    features: FeatureSettings = FeatureSettings()
    coverage: CoverageSettings = CoverageSettings()


@dataclass(frozen=True)
class Side:
    """Tables in memory, with their rows of an index."""

    index: pd.DataFrame
    tables: Mapping[str, Table]
    skipped: Sequence[Record] = ()

    @classmethod
    def of_corpus(cls, corpus: Corpus, ids: Iterable[str], most: int | None, seed: int) -> Self:
        """A seeded sample of at most `most` of these tables."""
        index = shuffled(corpus.index.loc[list(ids)], corpus.name, seed)[:most]
        return cls(index, dict(corpus.stream(index.index)))

    @classmethod
    def of_records(cls, records: Iterable[Record]) -> Self:
        records = list(records)
        index = list_records(record for record in records if record.table).set_index("table")
        tables = {record.id: record.table for record in records if record.table}
        return cls(index, tables, [record for record in records if not record.table])

    @classmethod
    def of_shard(cls, path: stored.AnyPath) -> Self:
        listed = list_shard(path)
        return cls(listed[listed.reason == ""].set_index("table"), dict(read_shard(path)))

    @classmethod
    def drawn(cls, prior: Source, name: str, count: int, min_rows: int) -> Self:
        count = round(count * _SPARE_DRAWS)
        entries = prior.entries(Request(name, count))[:count]
        return cls.of_records(load_records(prior, name, entries, min_rows))


def compare_sides(
    sides: Mapping[str, Side],
    real: Side,
    feature_sets: Sequence[str],
    protocol: Protocol,
    seed: int,
) -> Iterator[dict[str, Any]]:
    """What `measure` gives for each side and feature set, or the `reason` why it cannot.

    Too few tables under `full` is an error, because every verdict rests on it.
    """
    every = {**sides, _REAL: real}
    indexes = {name: side.index for name, side in every.items()}
    try:
        drawn = draw_together(indexes, protocol.sample_size, seed, protocol.match_rows)
    except TooFewTables as error:
        if "full" in feature_sets:
            raise
        for name in sides:
            yield from (
                {"prior": name, "feature_set": each, "reason": str(error)} for each in feature_sets
            )
        return
    samples = {
        name: featurize_side(
            ((id, every[name].tables[id]) for id in index.index),
            index,
            seed,
            feature_sets,
            protocol.features,
            protocol.preprocess,
        )
        for name, index in drawn.items()
    }
    for name in sides:
        for feature_set in feature_sets:
            try:
                result = measure(
                    samples[name][feature_set],
                    samples[_REAL][feature_set],
                    len(drawn[name]),
                    protocol.bootstrap_rounds,
                    seed,
                    protocol.coverage,
                    FEATURE_SETS[feature_set].names(protocol.features),
                )
            except TooFewTables as error:
                if feature_set == "full":
                    raise
                result = {"reason": str(error)}
            yield {"prior": name, "feature_set": feature_set} | result
