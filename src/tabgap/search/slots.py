"""The real tables that a search sees. Each gives its shape to one slot of the prior's sample."""

from dataclasses import dataclass

import pandas as pd

from tabgap.corpora.build import MIN_TABLES
from tabgap.corpora.corpus import Corpus
from tabgap.errors import TooFewTables
from tabgap.priors.prior import Shape
from tabgap.seeds import rng_for, seed_for


@dataclass(frozen=True)
class Slot:
    position: int
    table: str
    shape: Shape
    seed: int


def search_slots(real: Corpus, tables: int, seed: int) -> list[Slot]:
    """One table from each of some families, so that none spans the evaluator's split.

    Half of the families, at least, are left for validation. More `tables` only adds slots.
    """
    order = rng_for("search", seed).permutation(len(real.index))
    one_each = real.index.iloc[order].drop_duplicates("family")
    if len(one_each) < 2 * MIN_TABLES:
        raise TooFewTables(
            f"{real.name} has {len(one_each)} families, and a search needs {2 * MIN_TABLES}: "
            "half to search on, and half to validate on"
        )
    seen = one_each.index[: min(tables, len(one_each) // 2)]
    return [
        Slot(position, id, shape, seed_for("slot", seed, position))
        for position, (id, shape) in enumerate(zip(seen, real.shapes(seen), strict=True))
    ]


def unseen(real: Corpus, slots: list[Slot]) -> pd.DataFrame:
    """The index, less every family that has a slot."""
    seen = real.index.family[[slot.table for slot in slots]]
    return real.index[~real.index.family.isin(seen)]
