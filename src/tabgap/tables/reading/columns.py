"""From cells to typed columns, by one set of rules for every format."""

from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from tabgap.tables.reading import missing
from tabgap.tables.reading.decimals import decimal_marks
from tabgap.tables.reading.number_columns import find_numbers, refuse_wrapped_numbers
from tabgap.tables.reading.options import ReadOptions

_TYPESET = {"\u2018’": "'", "“”": '"', "–—": "-"}


def is_among(cells: pa.Array, spellings: Collection[str]) -> pa.Array:
    return pc.is_in(cells, pa.array(list(spellings), pa.large_string()))


def type_columns(
    table: pa.Table, delimiter: str, options: ReadOptions
) -> tuple[pa.Table, list[str]]:
    """The table with numbers, booleans and nulls for their spellings, and a note for each loss."""
    columns = dict(zip(table.column_names, table.columns, strict=True))
    marks, number_marks = missing.marks(options), missing.number_marks(options)
    texts, numbers = {}, {}
    marks_in_use: set[str] = set()
    for name, column in columns.items():
        if name in options.text_columns:
            column = column.cast(pa.large_string())
        if column.type != pa.large_string():
            continue
        texts[name] = cells = _without_marks(column.combine_chunks(), marks)
        doubtful = is_among(cells, number_marks)
        rest = pc.if_else(doubtful, None, cells)
        is_labels = name in options.text_columns or rest.null_count == len(rest)
        if not is_labels and (found := find_numbers(name, rest, options)):
            numbers[name] = found
            marks_in_use.update(cells.filter(doubtful).unique().to_pylist())
        elif not is_labels and options.mixed != "text":
            refuse_wrapped_numbers(name, rest)

    stores_floats = any(pa.types.is_floating(column.type) for column in columns.values())
    decimals = decimal_marks(numbers, stores_floats, delimiter, options.decimal)
    notes = []
    for name, cells in texts.items():
        if name not in decimals:
            columns[name] = _labels(pc.if_else(is_among(cells, marks_in_use), None, cells))
            continue
        columns[name] = numbers[name].values(decimals[name])
        if strays := numbers[name].strays:
            example = strays.most_common(1)[0][0][:40]
            notes.append(
                f"{name!r}: text such as {example!r} is read as missing ({strays.total()}×)"
            )
    if sentinels := missing.sentinels(options):
        columns = {name: _without_numbers(column, sentinels) for name, column in columns.items()}
    return pa.table(columns), notes


def _without_marks(cells: pa.Array, marks: frozenset[str]) -> pa.Array:
    cells = pc.utf8_trim_whitespace(cells)
    if pc.any(pc.equal(cells, "+")).as_py():
        marks -= {"-"}  # a column of signs, such as a DNA strand
    return pc.if_else(is_among(cells, marks), None, cells)


def _labels(cells: pa.Array) -> pa.Array:
    if cells.null_count == len(cells):
        return cells.cast(pa.float64())
    if pc.all(is_among(pc.ascii_lower(cells.drop_null()), ["true", "false"])).as_py():
        return pc.equal(pc.ascii_lower(cells), "true")
    cells = pc.utf8_normalize(cells, "NFC")  # macOS stores é as two characters
    return cells if pc.all(pc.string_is_ascii(cells)).as_py() else _one_spelling_each(cells)


def _one_spelling_each(cells: pa.Array) -> pa.Array:
    """Labels that differ only in typography, as a hard space or a curly quote, take the first."""
    keys = pc.utf8_normalize(cells, "NFKC")
    for typeset, typed in _TYPESET.items():
        keys = pc.replace_substring_regex(keys, f"[{typeset}]", typed)
    return cells.take(pc.index_in(keys, keys))


def _without_numbers(column: pa.Array, sentinels: list[float]) -> pa.Array:
    if not pa.types.is_integer(column.type) and not pa.types.is_floating(column.type):
        return column
    is_sentinel = pc.is_in(column.cast(pa.float64(), safe=False), pa.array(sentinels))
    return pc.if_else(is_sentinel, None, column)
