"""Tables in TabICL's own representations."""

from collections.abc import Iterable
from functools import partial

import numpy as np
import pandas as pd

from tabgap.parallel import Failure, attempt_each
from tabgap.performance.tabicl_engine import Checkpoint
from tabgap.performance.tasks import sampled, standardised
from tabgap.tables.table import Table


def embed(
    checkpoint: Checkpoint, table: Table, device: str | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """`tabicl_columns` and `tabicl_rows` of a table without its target."""
    return checkpoint.embed(standardised(sampled(table).without_target().cells.T), device)


def embed_all(
    checkpoint: Checkpoint,
    tables: Iterable[tuple[str, Table]],
    device: str | None = None,
    workers: int = 1,
    timeout: float | None = None,
) -> pd.DataFrame:
    """A row a table: `table`, both vectors, and the `reason` if it has none."""
    by_id = dict(tables)
    work = partial(embed, checkpoint, device=device)
    outcomes = attempt_each(work, list(by_id.values()), workers, timeout)
    rows: list[tuple] = []
    for id, outcome in zip(by_id, outcomes, strict=True):
        if isinstance(outcome, Failure):
            rows.append((id, None, None, outcome.reason))
        elif not np.isfinite(np.concatenate(outcome)).all():
            rows.append((id, None, None, "its embedding is not finite"))
        else:
            rows.append((id, *outcome, ""))
    return pd.DataFrame(rows, columns=["table", "tabicl_columns", "tabicl_rows", "reason"])
