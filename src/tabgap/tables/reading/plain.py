"""Arrow columns of any type, as the numbers, text, booleans and times that pandas holds."""

import pyarrow as pa
from pyarrow import types


def plain_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Lists, structs and bytes become text. Bytes that are not UTF-8 are written as escapes."""
    kind = column.type
    if types.is_dictionary(kind):
        return plain_column(column.cast(kind.value_type))
    if types.is_decimal(kind):
        # Through text, which rounds as a CSV file of the same numbers does.
        return column.cast(pa.string()).cast(pa.float64())
    if types.is_floating(kind) or types.is_null(kind):
        return column.cast(pa.float64())
    if types.is_integer(kind) or types.is_boolean(kind):
        return column
    if types.is_temporal(kind) and not types.is_interval(kind):
        return column
    if kind in (pa.string(), pa.large_string(), pa.string_view()):
        column = column.cast(pa.large_binary())
        try:
            return column.cast(pa.large_string())
        except pa.ArrowInvalid:
            pass  # Parquet does not check its text, so go cell by cell
    return pa.chunked_array([[_as_text(cell) for cell in column.to_pylist()]], pa.large_string())


def _as_text(cell: object) -> str | None:
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return None if cell is None else str(cell)
