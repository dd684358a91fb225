"""Where a table's header and data start, among titles, comments and rows of units."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from tabgap.tables.reading.body import Body, is_comment
from tabgap.tables.reading.options import ReadOptions
from tabgap.tables.reading.rows import Row, filled

_DETAIL_ROWS = 10


@dataclass(frozen=True)
class Layout:
    """Positions among the first rows."""

    header: int | None
    first_data: int
    index_names: Sequence[str] = ()
    """The first columns' names, where the header leaves them to a row of their own."""


def find_layout(head: Sequence[Row], options: ReadOptions) -> Layout:
    """`head` holds a file's first rows, at least one of them not blank."""
    rows = {at: [cell.strip() for cell in row] for at, row in enumerate(head) if filled(row)}
    first = next(iter(rows))
    if options.header is not None:
        return Layout(first, first + 1) if options.header else Layout(None, first)

    body = Body(list(rows.values()), options)
    header = _header_after_gap(rows, body) or _find_header(rows, body)
    if header is None:
        return Layout(None, next((at for at in rows if not _is_title(rows[at], body)), first))
    below = (at for at, row in rows.items() if at > header and not body.is_subheader(row))
    start = next(below, header + 1)
    has_levels = header - 1 in rows or start - 1 > header
    if has_levels and (names := _index_names(rows[header], rows.get(start, []))):
        return Layout(header, start + 1, names)
    return Layout(header, start)


def _index_names(header: Row, row: Row) -> Row:
    """pandas writes them alone in a row, below a header of several levels."""
    names = row[: filled(row)]
    return names if all(names) and not any(header[: len(names)]) else []


def _header_after_gap(rows: dict[int, Row], body: Body) -> int | None:
    """In a table of two columns, only a blank row tells details such as `Rows,80` from data."""
    top = list(islice(rows.items(), _DETAIL_ROWS)) if body.width == 2 else []
    for at, row in top[1:]:
        is_names = body.names_every_column(row) and body.misfits(row) and not body.fits(row)
        if at - 1 not in rows and is_names and all(row) and row != top[0][1]:
            return at
    return None


def _find_header(rows: dict[int, Row], body: Body) -> int | None:
    """Of the rows above the data, the one with the most distinct names."""
    candidates: list[int] = []
    has_full_header = False
    for at, row in rows.items():
        if not body.spans_table(row):
            continue
        # Below a full header, only a row that is all names can be a better one.
        if body.is_data(row) or (has_full_header and (body.fits(row) or not body.misfits(row))):
            break
        candidates.append(at)
        has_full_header |= body.names_every_column(row)
        if not body.kinds and not is_comment(row):
            break  # in a table of text alone, data would pass for a header too

    def merit(at: int) -> tuple[bool, int, bool, bool]:
        row = rows[at]
        is_too_wide = any(row[body.width :])
        return not is_too_wide, len(set(row) - {""}), not is_comment(row), at + 1 in rows

    return max(candidates, key=merit, default=None)


def _is_title(row: Row, body: Body) -> bool:
    """For a table with no header."""
    if row[0].endswith(":") or is_comment(row):
        return True
    return not body.spans_table(row) and (not body.fits(row) or body.misfits(row) > 0)
