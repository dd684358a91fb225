"""Parquet and Feather."""

from collections.abc import Iterable
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tabgap.tables.reading import limits, missing
from tabgap.tables.reading.cells import Cells
from tabgap.tables.reading.columns import is_among
from tabgap.tables.reading.files import TableFile
from tabgap.tables.reading.options import ReadOptions
from tabgap.tables.reading.plain import plain_column
from tabgap.tables.reading.reservoir import hold

_BATCH_BYTES, _BATCH_ROWS = 32 << 20, 1 << 16
_BUFFER_BYTES = 64 << 10


def read_parquet(file: TableFile, options: ReadOptions, max_rows: int | None) -> Cells:
    with file.open_seekable() as stream:
        # Unless it is given a buffer, Arrow loads a whole row group, which may be the whole file.
        parquet = pq.ParquetFile(
            stream, buffer_size=_BUFFER_BYTES, pre_buffer=False, page_checksum_verification=True
        )
        meta = parquet.metadata
        limits.check_shape(meta.num_rows, meta.num_columns)
        size = sum(meta.row_group(at).total_byte_size for at in range(meta.num_row_groups))
        limits.check_size(size)
        row_bytes = max(size // max(meta.num_rows, 1), 8 * meta.num_columns, 1)
        batch_rows = min(max(_BATCH_BYTES // row_bytes, 1), _BATCH_ROWS)
        batches = parquet.iter_batches(batch_rows, use_threads=False)
        return _hold_batches(parquet.schema_arrow, batches, options, max_rows)


def read_feather(file: TableFile, options: ReadOptions, max_rows: int | None) -> Cells:
    with file.open_seekable() as stream:
        feather = pa.ipc.open_file(stream, options=pa.ipc.IpcReadOptions(use_threads=False))
        limits.check_shape(0, len(feather.schema))
        batches = (_checked(feather.get_batch(at)) for at in range(feather.num_record_batches))
        return _hold_batches(feather.schema, batches, options, max_rows)


def _checked(batch: pa.RecordBatch) -> pa.RecordBatch:
    batch.validate(full=True)  # Arrow trusts the file's offsets, and crashes on damaged ones
    return batch


def _hold_batches(
    schema: pa.Schema, batches: Iterable[pa.RecordBatch], options: ReadOptions, max_rows: int | None
) -> Cells:
    marks = missing.marks(options)
    empty = pa.RecordBatch.from_pylist([], schema)
    tables = (_without_blank_rows(_plain(batch), marks) for batch in chain([empty], batches))
    return Cells(schema.names, hold(tables, pa.Table.take, max_rows, len(schema)))


def _plain(batch: pa.RecordBatch) -> pa.Table:
    columns = [plain_column(pa.chunked_array([column])) for column in batch.columns]
    return pa.table(columns, names=[str(at) for at in range(len(columns))])


def _without_blank_rows(table: pa.Table, marks: frozenset[str]) -> pa.Table:
    """In a CSV file, a row with no value cannot be told from a blank line. So none counts."""
    blank = np.ones(len(table), dtype=bool)
    for column in table.itercolumns():
        absent = column.is_null(nan_is_null=True)
        if column.type == pa.large_string():
            absent = pc.or_(absent, is_among(pc.utf8_trim_whitespace(column), marks))
        blank &= absent.to_numpy()
        if not blank.any():
            return table
    return table.filter(~blank)
