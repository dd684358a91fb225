"""The real tasks that a prior has seen, on which its models would have an unfair lead."""

from collections.abc import Iterable, Sequence
from itertools import chain

import pandas as pd

from tabgap import stored
from tabgap.corpora.parts import Part
from tabgap.priors.prior import Prior
from tabgap.priors.real_targets import RealTargets
from tabgap.tables.copies import find_copies
from tabgap.tables.shards import read_shard
from tabgap.tables.source import Source
from tabgap.tables.table import Table
from tabgap.tasks.suite import read_part


def seen_tasks(
    tasks: stored.AnyPath,
    part: Part,
    prior: Source,
    shards: Sequence[stored.AnyPath],
    fitted_to: Iterable[tuple[str, Table]] = (),
) -> pd.DataFrame:
    """Each `task` that is a near-copy of a table that the prior gave or was made from."""
    if isinstance(prior, Prior) and not prior.can_copy:
        shards = ()
    drawn = (
        (f"its training table {id} of shard {at}", table)
        for at, shard in enumerate(shards)
        for id, table in read_shard(shard)
    )
    real = (
        of.real_tables().items() for of in prior.with_all_parts() if isinstance(of, RealTargets)
    )
    copies = find_copies(read_part(tasks, part), chain(drawn, fitted_to, *real))
    return pd.DataFrame(sorted(copies.items()), columns=["task", "copy"], dtype=str)
