"""From rows of text, of any length, to columns."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from tabgap.tables.reading import limits, missing
from tabgap.tables.reading.options import ReadOptions
from tabgap.tables.reading.reservoir import Held, hold

Row = list[str]

_BATCH_BYTES = 1 << 20
_BYTES_A_CELL = 60


def filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def size_of(row: Row) -> int:
    """About what it takes in memory."""
    return len("".join(row)) + _BYTES_A_CELL * (len(row) + 1)


def hold_rows(rows: Iterable[Row], width: int, options: ReadOptions, max_rows: int | None) -> Held:
    """The rows that hold a value, as at least `width` columns. Short rows end in nulls."""
    limits.check_shape(0, width)
    held = hold(_batches(rows, missing.marks(options)), _take, max_rows, width)
    return replace(held, table=_as_columns(held.table["row"].combine_chunks(), width))


def _batches(rows: Iterable[Row], marks: frozenset[str]) -> Iterator[list[Row]]:
    batch: list[Row] = []
    size = 0
    for row in rows:
        if not row or (row[0].strip() in marks and marks.issuperset(map(str.strip, row))):
            continue
        batch.append(row)
        size += size_of(row)
        if size > _BATCH_BYTES:
            limits.check_shape(0, len(row))
            yield batch
            batch, size = [], 0
    yield batch


def _take(batch: list[Row], positions: np.ndarray) -> pa.Table:
    rows = [batch[position] for position in positions.tolist()]
    return pa.table({"row": pa.array(rows, pa.large_list(pa.large_string()))})


def _as_columns(rows: pa.LargeListArray, width: int) -> pa.Table:
    offsets = rows.offsets.to_numpy()
    starts, lengths = offsets[:-1], np.diff(offsets)
    width = max(width, lengths.max(initial=0))
    limits.check_padding(len(rows) * width, lengths.sum())
    columns = [rows.values.take(pa.array(starts + at, mask=lengths <= at)) for at in range(width)]
    return pa.table(columns, names=[str(at) for at in range(width)])
