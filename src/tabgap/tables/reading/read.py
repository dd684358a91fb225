"""The steps from a file to a DataFrame."""

import lzma
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import pandas as pd
import pyarrow as pa

from tabgap.errors import TabgapError, UnusableTable, describe
from tabgap.tables.reading.arff import read_arff
from tabgap.tables.reading.cells import distinct_names
from tabgap.tables.reading.columnar import read_feather, read_parquet
from tabgap.tables.reading.columns import type_columns
from tabgap.tables.reading.delimited import read_delimited
from tabgap.tables.reading.files import TableFile
from tabgap.tables.reading.footer import footer_length
from tabgap.tables.reading.json_lines import read_json_lines
from tabgap.tables.reading.options import ReadOptions
from tabgap.tables.reading.sums import without_sums
from tabgap.tables.reading.workbook import read_workbook

_READERS = {
    "delimited": read_delimited,
    "parquet": read_parquet,
    "feather": read_feather,
    "workbook": read_workbook,
    "json_lines": read_json_lines,
    "arff": read_arff,
}
# zipfile raises RuntimeError for a password, and KeyError for an absent member.
_DAMAGE = (OSError, EOFError, BadZipFile, zlib.error, lzma.LZMAError, pa.ArrowException)
_FILE_FAULTS = (*_DAMAGE, UnicodeError, RuntimeError, KeyError)


@dataclass(frozen=True)
class Reading:
    """A table, and how its file was read."""

    frame: pd.DataFrame
    total_rows: int
    notes: list[str]


def read_table(
    path: str | PathLike[str], *, max_rows: int | None = None, **options: Any
) -> pd.DataFrame:
    """Read a CSV, TSV, Parquet, Feather, XLSX, ARFF or JSON Lines file, compressed or not.

    Numbers come back as numbers however they are spelt, and the usual spellings of a missing
    value as NaN. Titles, comments, totals, footnotes and rows with no value are left out.

    With `max_rows`, the file is streamed and cut to a fixed random choice of that many rows, the
    same in every format. `options` are the fields of `ReadOptions`, such as `decimal=","`.

    Raises `UnusableTable`, a `ValueError`, for a file that is broken, ambiguous or past a limit.
    """
    return read_path(Path(path), ReadOptions.checked(options), max_rows).frame


def read_path(path: Path, options: ReadOptions, max_rows: int | None) -> Reading:
    """As `read_file`, with the path in any message."""
    if max_rows is not None and max_rows < 1:
        raise TabgapError(f"max_rows must be at least 1, not {max_rows}")
    try:
        with explaining_faults():
            return read_file(TableFile.at(path), options, max_rows)
    except UnusableTable as error:
        raise UnusableTable(f"{path}: {error}") from error.__cause__


def read_file(file: TableFile, options: ReadOptions, max_rows: int | None) -> Reading:
    if file.format is None:
        raise UnusableTable(
            "its extension names no format that tabgap reads; "
            "save it as .csv, .tsv, .parquet, .feather, .xlsx, .arff or .jsonl"
        )
    with explaining_faults():
        file.check_expansion()
        cells = _READERS[file.format](file, options, max_rows)
        if not cells.held.total:
            raise UnusableTable("has no rows of data")
        footer = footer_length(cells.held.table)
        held = cells.held.without_last(footer)
        width = held.table.num_columns
        names = distinct_names([*cells.names, *[""] * width][:width])
        typed, losses = type_columns(held.table.rename_columns(names), cells.delimiter, options)
        held, sums = without_sums(replace(held, table=typed))
        kept = held.cut(max_rows).table
        frame = kept.to_pandas(use_threads=False, date_as_object=False)
    below = [f"{footer} row(s) of totals or notes left out at the end"] if footer else []
    return Reading(frame, held.total, [*cells.notes, *below, *sums, *losses])


@contextmanager
def explaining_faults() -> Iterator[None]:
    """Turn what the libraries raise for a bad file into `UnusableTable`."""
    try:
        yield
    except _FILE_FAULTS as error:
        raise UnusableTable(f"cannot be read ({describe(error)})") from error
