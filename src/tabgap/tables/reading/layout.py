"""Where a table's header and data start, among titles, comments and rows of units."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from statistics import median_low

import numpy as np

from tabgap.tables.reading import missing
from tabgap.tables.reading.numbers import parse_number
from tabgap.tables.reading.options import ReadOptions
from tabgap.tables.reading.rows import Row

_DATE = re.compile(r"\d{1,4}[-/.:]\d\d?[-/.:T\d Z+]*")
_BODY_ROWS, _COLUMNS = 40, 200


@dataclass(frozen=True)
class Layout:
    """Positions among the first rows."""

    header: int | None
    first_data: int


def filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def find_layout(head: Sequence[Row], options: ReadOptions) -> Layout:
    """`head` holds a file's first rows, at least one of them not blank."""
    rows = {at: [cell.strip() for cell in row] for at, row in enumerate(head) if filled(row)}
    first = next(iter(rows))
    if options.header is not None:
        return Layout(first, first + 1) if options.header else Layout(None, first)

    body = _Body(list(rows.values()), options)
    header = _find_header(rows, body)
    if header is None:
        start = next((at for at, row in rows.items() if body.may_start_with(row)), first)
        return Layout(None, start)
    below = (at for at, row in rows.items() if at > header and not body.is_subheader(row))
    return Layout(header, next(below, header + 1))


class _Body:
    """What data looks like, judged by the later rows, and how an earlier row compares."""

    def __init__(self, rows: list[Row], options: ReadOptions) -> None:
        self._marks = missing.marks(options) | missing.number_marks(options)
        self._kind = cache(self._kind_of)
        wide = [row for row in rows if filled(row) > 1 and not _is_comment(row)]
        self._all = wide if len(wide) > 1 else rows
        self._rows = self._all[len(self._all) // 2 :][-_BODY_ROWS:]
        self.filled = median_low(map(filled, self._rows))
        self._reach = median_low(map(_reach, self._rows))
        self.kinds: dict[int, str] = {}
        """For each column of numbers or of dates, which of the two."""
        for at in range(min(max(map(len, self._rows)), _COLUMNS)):
            kinds = Counter(kind for cell in self._column(at) if (kind := self._kind(cell)))
            for kind in ("number", "date"):
                if kinds[kind] > kinds.total() / 2:
                    self.kinds[at] = kind

    def _kind_of(self, cell: str) -> str:
        if cell in self._marks:
            return ""
        if (number := parse_number(cell)) and not number.unit:
            return "number"
        return "date" if _DATE.fullmatch(cell) else "text"

    def _column(self, at: int) -> list[str]:
        return [row[at] for row in self._rows if at < len(row)]

    def _recurs(self, row: Row, at: int) -> bool:
        return any(other[at : at + 1] == [row[at]] and other != row for other in self._all)

    def _compare(self, row: Row) -> tuple[int, int]:
        """How many cells fit their column of numbers or dates, and how many stand out in it."""
        kinds = {at: self._kind(row[at]) for at in self.kinds if at < len(row)}
        fits = sum(kind == self.kinds[at] for at, kind in kinds.items())
        odd = [at for at, kind in kinds.items() if kind not in ("", self.kinds[at])]
        return fits, sum(row[at] not in self._values(at, row) for at in odd)

    def _values(self, at: int, besides: Row) -> set[str]:
        return {row[at] for row in self._rows if at < len(row) and row != besides}

    def spans_table(self, row: Row) -> bool:
        """False for a title, or a detail such as `Exported:, 2024-01-31`."""
        is_detail = row[0].endswith(":") and filled(row) == 2
        spans = 2 * filled(row) >= self.filled and _reach(row) >= min(3, self._reach)
        return spans and not is_detail

    def may_start_with(self, row: Row) -> bool:
        is_note = row[0].endswith(":") or _is_comment(row)
        return not is_note and filled(row) >= min(2, self.filled) and not self._compare(row)[1]

    def fits_width(self, row: Row) -> bool:
        return _reach(row) <= max(map(len, self._rows))

    def may_be_header(self, row: Row) -> bool:
        if _is_comment(row) and len(row) != len(self._rows[-1]):
            return False
        return not self.kinds or any(self._compare(row)) or self._marks.isdisjoint(filter(None, row))

    def is_data(self, row: Row) -> bool:
        fits, odd = self._compare(row)
        if not self.kinds:
            repeats = [self._recurs(row, at) for at in range(min(len(row), _COLUMNS)) if row[at]]
            return 2 * sum(repeats) > len(repeats)
        return not odd and fits > 0 and not self._numbers_are_names(row)

    def is_subheader(self, row: Row) -> bool:
        """A row of units, or a header's second row."""
        fits, odd = self._compare(row)
        labels = [cell for at, cell in enumerate(row[:_COLUMNS]) if at not in self.kinds]
        return not fits and (odd > 1 or (odd == 1 and len(row) > 1 and self._marks.issuperset(labels)))

    def _numbers_are_names(self, row: Row) -> bool:
        """As years, wavelengths and pandas' 0, 1, 2 are."""
        if not row[0] and all(row[1:]) and all(self._column(0)):
            return True  # above a saved index
        later = [other for other in self._rows if other != row]
        return self._is_series(row) and 2 * sum(map(self._is_series, later)) < len(later)

    def _is_series(self, row: Row) -> bool:
        cells = [row[at] for at, kind in self.kinds.items() if kind == "number" and at < len(row)]
        numbers = [parse_number(cell) for cell in cells]
        if not numbers or not all(numbers):
            return False
        values = np.array([number.value(".") for number in numbers if number]).clip(-1e300, 1e300)
        steps = np.diff(values)
        if not (steps > 0).all() and not (steps < 0).all():
            return False
        if len(values) >= 8:
            return True
        if not all(cell.isdigit() for cell in cells):
            return False
        are_years = values.min() >= 1800 and values.max() <= 2100
        counts = len(values) >= (2 if values[0] == 0 else 3) and (steps == 1).all()
        return are_years or counts


def _find_header(rows: dict[int, Row], body: _Body) -> int | None:
    """Of the rows above the data, the one with the most distinct names."""
    candidates: list[int] = []
    for at, row in rows.items():
        if not body.spans_table(row):
            continue
        if body.is_data(row):
            break
        if body.may_be_header(row):
            candidates.append(at)
        if candidates and not body.kinds and filled(row) >= body.filled and not _is_comment(row):
            break  # in a table of text alone, data would pass for a header too

    def merit(at: int) -> tuple[bool, int, bool, bool]:
        row = rows[at]
        stands_apart = at + 1 not in rows
        return body.fits_width(row), len(set(row) - {""}), not _is_comment(row), not stands_apart

    return max(candidates, key=merit, default=None)


def _is_comment(row: Row) -> bool:
    return row[0].startswith("# ")


def _reach(row: Row) -> int:
    return max(at for at, cell in enumerate(row, 1) if cell)
