"""From a source's entries to stored records, and from shards to a corpus's index."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

import pandas as pd

from tabgap import fingerprint
from tabgap.errors import TabgapError, TooFewTables
from tabgap.parallel import Failure, attempt_each
from tabgap.tables.shards import Record
from tabgap.tables.source import Entry, Source
from tabgap.tables.table import Table

MIN_TABLES = 20
_NUMBERED = re.compile(r"(\D*)(\d+)")
_HANGS_IN_A_ROW = 3


def family_of(names: Sequence[str]) -> str | None:
    """One id for a set of column names, or None if they are numbered, as x0, x1, target."""
    numbered = [match for name in names if (match := _NUMBERED.fullmatch(name))]
    has_one_stem = len({match[1] for match in numbered}) == 1
    # One other name may be the target's. Years, or a name such as PM10, do not count from 0 or 1.
    if has_one_stem and len(numbered) >= len(names) - 1 and min(int(m[2]) for m in numbered) <= 1:
        return None
    return "columns:" + fingerprint.of_values(sorted(set(names)))


def to_record(source: Source, corpus: str, min_rows: int, entry: Entry) -> Record:
    loaded = entry.load()
    table = loaded if isinstance(loaded, Table) else Table.from_frame(loaded, source.has_targets)
    if table.rows < min_rows:
        return Record(entry.id, None, reason=f"fewer than min_rows ({min_rows}) rows")
    if table.columns < 2:
        return Record(entry.id, None, reason="fewer than 2 columns")
    related = source.families and not source.is_synthetic
    family = (related and (entry.family or family_of(table.names))) or f"{corpus}:{entry.id}"
    return Record(entry.id, table, family, entry.source or family)


def load_records(
    source: Source, corpus: str, entries: Sequence[Entry], min_rows: int, workers: int = 1
) -> Iterator[Record]:
    """A record for each entry. A file that fails is listed, but a generator's exception stops."""
    load = partial(to_record, source, corpus, min_rows)
    outcomes = attempt_each(load, entries, workers, source.timeout)
    hangs = 0
    for entry, outcome in zip(entries, outcomes, strict=True):
        if not isinstance(outcome, Failure):
            hangs = 0
            yield outcome
            continue
        hangs = hangs + 1 if outcome.hung else 0
        if source.is_synthetic and outcome.traceback:
            raise TabgapError(f"{corpus} failed on table {entry.id}:\n{outcome.traceback}")
        if source.is_synthetic and hangs == _HANGS_IN_A_ROW:
            raise TabgapError(
                f"{corpus}: {hangs} draws in a row were {outcome.reason}. "
                f"Mend the prior, or raise corpora.{corpus}.timeout."
            )
        yield Record(entry.id, None, reason=outcome.reason)


def index_corpus(corpus: str, listings: Sequence[pd.DataFrame], min_rows: int) -> pd.DataFrame:
    """Join the shards' listings, give duplicates their reason, and refuse too small a corpus."""
    numbered = [listing.assign(shard=shard) for shard, listing in enumerate(listings)]
    index = pd.concat(numbered).sort_values("table", ignore_index=True)
    usable = index[index.reason == ""]
    original = usable.groupby("digest").table.transform("first")
    copies = original[original != usable.table]
    index.loc[copies.index, "reason"] = "exact duplicate of " + copies

    used = index[index.reason == ""]
    short = index.reason.str.startswith("fewer than min_rows").sum()
    if short > len(index) / 2:
        raise TooFewTables(
            f"{corpus}: {short} of its {len(index)} tables have fewer than min_rows ({min_rows}) "
            "rows. Lower min_rows."
        )
    if len(used) < MIN_TABLES:
        reasons = index.reason[index.reason != ""].str.replace(
            r"(?<=duplicate) of .*", "", regex=True
        )
        why = "".join(f"; {n} skipped: {text}" for text, n in reasons.value_counts()[:3].items())
        raise TooFewTables(
            f"{corpus} has {len(used)} usable tables of {len(index)} found, "
            f"and needs {MIN_TABLES}{why}."
        )
    if (families := used.family.nunique()) < MIN_TABLES:
        raise TooFewTables(
            f"{corpus} has {len(used)} tables, but only {families} families (sets of column "
            f"names), and needs {MIN_TABLES}. If its tables are independent, set its "
            "`families` to false."
        )
    return index
