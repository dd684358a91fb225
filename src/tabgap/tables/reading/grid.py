"""The table in a grid of text that a person laid out: a CSV file or a sheet."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

from tabgap.errors import UnusableTable
from tabgap.tables.reading import limits
from tabgap.tables.reading.layout import find_layout
from tabgap.tables.reading.options import ReadOptions
from tabgap.tables.reading.rows import Row, filled, size_of

_HEAD_ROWS, _HEAD_BYTES, _FEWEST_HEAD_ROWS = 300, 32 << 20, 8
_COMMENT = re.compile(r"#(\s|#|$)")
_RULE = re.compile(r"[-_=+ ]{4,}")
_NOTE = re.compile(r"#|\*|(notes?|sources?)\s*:", re.IGNORECASE)


@dataclass(frozen=True)
class Grid:
    """Column names, and the rows of data still to be read."""

    names: list[str]
    rows: Iterator[Row]
    notes: list[str]


def find_table(rows: Iterator[Row], options: ReadOptions, delimiter: str | None = None) -> Grid:
    """With a `delimiter`, a row longer than the header is a fault, for its cells have shifted."""
    rows = islice(rows, options.skip_rows, None)
    head = _read_head(rows)
    layout = find_layout(head, options)
    above, data = head[: layout.first_data], head[layout.first_data :]
    lengths = [len(row) for row in data if filled(row) and not _COMMENT.match(row[0])]
    if layout.header is None:
        names = [f"column_{at + 1}" for at in range(max(lengths, default=1))]
        notes = ["no header"]
        if delimiter and above and filled(above[-1]) > 1 and not _NOTE.match(above[-1][0]):
            raise UnusableTable(
                f"row {options.skip_rows + len(above)} is too short to be the header of the "
                f"{len(names)} columns below it; if it is a title, set `skip_rows`"
            )
    else:
        names = [*layout.index_names, *head[layout.header][len(layout.index_names) :]]
        notes = [f"header in row {options.skip_rows + layout.header + 1}"]
        # R leaves out the name of its row names. With commas, a split number is more likely.
        is_short = set(lengths) == {len(names) + 1} and any(
            row[len(names) :] > [""] for row in data
        )
        if is_short and delimiter not in (None, ","):
            names = ["", *names]
    start = options.skip_rows + layout.first_data + 1
    body = _data_rows(chain(data, rows), start, above, len(names), bool(delimiter))
    return Grid(names, body, [*notes, f"data from row {start}"])


def _read_head(rows: Iterator[Row]) -> list[Row]:
    head: list[Row] = []
    count = size = 0
    for row in rows:
        limits.check_shape(0, len(row))
        head.append(row if filled(row) else [])
        count += bool(head[-1]) and not _COMMENT.match(row[0])
        size += size_of(head[-1])
        if count >= _HEAD_ROWS or size > _HEAD_BYTES * (1 if count >= _FEWEST_HEAD_ROWS else 4):
            break
    if not any(head):
        raise UnusableTable("is empty")
    return head


def _data_rows(
    rows: Iterator[Row], start: int, above: list[Row], width: int, has_fixed_width: bool
) -> Iterator[Row]:
    """Less comments, ruled lines, and the titles and headers that pages or joined files repeat."""
    repeats: dict[str, list[Row]] = {}
    for row in filter(None, above):
        repeats.setdefault(row[0], []).append(row)
    for number, row in enumerate(rows, start):
        if not row or (row[0] in repeats and row in repeats[row[0]]):
            continue
        if row[0][:1] in "-_=" and _RULE.fullmatch("".join(row)):
            continue
        if row[0][:1] == "#" and _COMMENT.match(row[0]) and (len(row) != width or filled(row) == 1):
            continue
        if has_fixed_width and len(row) != width:
            if _NOTE.match(row[0]) and (len(row) == 1 or " " in row[0]):
                continue
            if filled(row[width:]):
                raise UnusableTable(
                    f"row {number} has {len(row)} fields, and the table has {width} columns; "
                    "put quotes around a value that holds the delimiter, "
                    "or set `delimiter`, `quote` or `skip_rows`"
                )
            del row[width:]
        yield row
