"""Holding enough of a stream of rows to cut it as the whole table would be cut."""

from collections import deque
from collections.abc import Callable, Iterable, Sized
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np
import pyarrow as pa

from tabgap.tables.table import position_keys

Batch = TypeVar("Batch", bound=Sized)

TAIL = 64
"""The last rows are always held, because some may prove to be footnotes."""
TYPING_ROWS, _TYPING_CELLS = 4096, 2_000_000


@dataclass(frozen=True)
class Held:
    """Some rows of a file, in order, each with its key."""

    table: pa.Table
    keys: np.ndarray
    total: int
    """How many rows the file has."""

    def without_last(self, rows: int) -> Self:
        kept = len(self.keys) - rows
        return type(self)(self.table.slice(0, kept), self.keys[:kept], self.total - rows)

    def cut(self, rows: int | None, tail: int = 0) -> Self:
        """The `rows` rows with the smallest keys, and the last `tail`."""
        count = len(self.keys)
        if rows is None or count <= rows:
            return self
        smallest = np.argpartition(self.keys, rows)[:rows]
        kept = np.union1d(smallest, np.arange(max(count - tail, 0), count))
        return replace(self, table=self.table.take(kept), keys=self.keys[kept])


def hold(
    batches: Iterable[Batch],
    take: Callable[[Batch, np.ndarray], pa.Table],
    max_rows: int | None,
    width: int,
) -> Held:
    """Hold all rows, or `max_rows` and enough more to tell each column's type.

    `take` makes a table of a batch's rows at some positions. There must be at least one batch.
    """
    typing_rows = min(TYPING_ROWS, _TYPING_CELLS // max(width, 1))
    limit = None if max_rows is None else max(max_rows, typing_rows) + TAIL
    parts: list[Held] = []
    recent: deque[tuple[Batch, np.ndarray]] = deque()
    total, recent_rows, held_rows, bar = 0, 0, 0, np.uint64(2**64 - 1)

    def joined() -> Held:
        table = pa.concat_tables(part.table for part in parts)
        return Held(table, np.concatenate([part.keys for part in parts]), total)

    for batch in batches:
        recent.append((batch, position_keys(total, total + len(batch))))
        total += len(batch)
        recent_rows += len(batch)
        while recent_rows - len(recent[0][0]) >= TAIL:
            old, keys = recent.popleft()
            recent_rows -= len(old)
            if len(wanted := np.flatnonzero(keys <= bar)):
                parts.append(Held(take(old, wanted), keys[wanted], total))
                held_rows += len(wanted)
        if limit and held_rows > 1.5 * limit:
            parts = [joined().cut(limit)]
            held_rows, bar = limit, parts[0].keys.max()
    parts += [Held(take(batch, np.arange(len(batch))), keys, total) for batch, keys in recent]
    return joined().cut(limit, TAIL)
