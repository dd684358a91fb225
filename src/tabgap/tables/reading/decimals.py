"""Which decimal mark each column of a table uses."""

import re
from collections.abc import Mapping

import pyarrow.compute as pc

from tabgap.errors import UnusableTable
from tabgap.tables.reading.number_columns import NumberColumn

_JOINED_LABELS = re.compile(r"\d+,(0|[1-9]\d*)")
_FEW_LABELS = 20


def decimal_marks(
    columns: Mapping[str, NumberColumn], stores_floats: bool, delimiter: str, given: str | None
) -> dict[str, str]:
    """The mark of each column, less any whose commas turn out to join labels, as in 1,10."""
    has_points = stores_floats or any(column.mark == "." for column in columns.values())
    if has_points:
        columns = {
            name: column
            for name, column in columns.items()
            if column.mark != "," or _commas_are_decimal(name, column, given)
        }
    shown = {column.mark for column in columns.values() if column.mark}
    table_mark = shown.pop() if len(shown) == 1 else None
    return {
        name: column.mark or given or table_mark or _customary(name, column, delimiter)
        for name, column in columns.items()
    }


def _commas_are_decimal(name: str, column: NumberColumn, given: str | None) -> bool:
    """For a column of numbers with commas, in a table whose other numbers have points."""
    spelt = [cell for cell, number in (column.parsed or {}).items() if number.shown_mark == ","]
    if given == "," or not all(map(_JOINED_LABELS.fullmatch, spelt)):
        return True
    if column.spells_a_value_twice():
        return False
    if len(spelt) > _FEW_LABELS:
        return True
    if given == ".":
        return False
    raise UnusableTable(
        f"column {name!r} holds {spelt[0]!r}, but other columns have a decimal point; "
        "set `decimal` to ',' if that is a number, or to '.' if it is a label"
    )


def _customary(name: str, column: NumberColumn, delimiter: str) -> str:
    """The mark where nothing in the table shows one."""
    if not column.ambiguous or delimiter == ",":
        return "."  # where the comma is the decimal mark, programs do not split fields with it
    if delimiter != ";" and pc.all(pc.match_substring(column.cells, ".")).as_py():
        return "."  # written to three decimals; thousands would leave small numbers bare
    raise UnusableTable(
        f"column {name!r} holds {column.ambiguous!r}, which may have decimals or thousands; "
        "set `decimal` to '.' or ','"
    )
