"""Excel workbooks."""

import warnings
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Any
from zipfile import ZipFile

from tabgap.errors import UnusableTable, describe, suggest
from tabgap.tables.reading import limits
from tabgap.tables.reading.cells import Cells
from tabgap.tables.reading.files import TableFile
from tabgap.tables.reading.grid import find_table
from tabgap.tables.reading.numbers import spell_float
from tabgap.tables.reading.options import ReadOptions
from tabgap.tables.reading.rows import Row, filled, hold_rows

_SHEET_ROWS = 1 << 20
_GLANCE_ROWS, _TABLE_ROWS = 200, 8


def read_workbook(file: TableFile, options: ReadOptions, max_rows: int | None) -> Cells:
    import openpyxl  # slow to import, and most folders hold no workbook

    with file.open_seekable() as stream, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
        with ZipFile(stream) as archive:
            unpacked = sum(part.file_size for part in archive.infolist())
            limits.check_size(unpacked, limits.MAX_WORKBOOK_BYTES)
            limits.check_expansion(sum(part.compress_size for part in archive.infolist()), unpacked)
        try:
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
        except Exception as error:  # openpyxl has no error type of its own for a damaged file
            raise UnusableTable(f"is not a readable workbook ({describe(error)})") from error
        with closing(book):
            sheet = _choose_sheet(book.worksheets, options.sheet)
            grid = find_table(_rows(sheet), options)
            held = hold_rows(grid.rows, len(grid.names), options, max_rows)
    notes = [f"sheet {sheet.title!r} of {len(book.worksheets)}", *grid.notes]
    return Cells(grid.names, held, notes=notes)


def _choose_sheet(sheets: list[Any], name: str | None) -> Any:
    """The one named, or the first that holds a table, which a cover or a page of notes does not."""
    if name is not None:
        by_name = {sheet.title: sheet for sheet in sheets}
        if name not in by_name:
            raise UnusableTable(f"has no `sheet` named {name!r}; {suggest(name, by_name)}")
        return by_name[name]
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    if not visible:
        raise UnusableTable("has no visible sheet")

    def table_rows(sheet: Any) -> int:
        return min(_TABLE_ROWS, sum(filled(row) > 1 for row in islice(_rows(sheet), _GLANCE_ROWS)))

    return visible[0] if len(visible) == 1 else max(visible, key=table_rows)


def _rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # many programs write wrong ones, which would cut the table
    try:
        for number, values in enumerate(sheet.values, 1):
            if number > _SHEET_ROWS:
                raise ValueError("more rows than a sheet can have")
            row = [_spell(value) for value in values]
            while row and not row[-1]:
                row.pop()
            yield row
    except Exception as error:
        raise UnusableTable(f"sheet {sheet.title!r} is damaged ({describe(error)})") from error


def _spell(value: object) -> str:
    if value is None:
        return ""
    return spell_float(value) if isinstance(value, float) else str(value)
