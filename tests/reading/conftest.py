import pytest
from openpyxl import Workbook

from tabgap.tables.reading import read_table


@pytest.fixture
def read_text(tmp_path):
    """Saves text as a file, and reads it."""

    def read(text, name="table.csv", saved_as="utf-8", **options):
        (tmp_path / name).write_bytes(text.encode(saved_as))
        return read_table(tmp_path / name, **options)

    return read


@pytest.fixture
def read_sheet(tmp_path):
    """Saves rows as a workbook, and reads it."""

    def read(rows, merged=(), **options):
        book = Workbook()
        for row in rows:
            book.active.append(row)
        for cells in merged:
            book.active.merge_cells(cells)
        book.save(tmp_path / "table.xlsx")
        return read_table(tmp_path / "table.xlsx", **options)

    return read
