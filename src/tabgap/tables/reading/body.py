"""What a table's data looks like, and how a row near the top compares with it."""

import re
from collections import Counter
from functools import cache
from statistics import median_low

import numpy as np

from tabgap.tables.reading import missing
from tabgap.tables.reading.numbers import parse_number
from tabgap.tables.reading.options import ReadOptions
from tabgap.tables.reading.rows import Row, filled

_DATE = re.compile(r"\d{1,4}[-/.:]\d\d?[-/.:T\d Z+]*")
_SAMPLE_ROWS, _SAMPLE_COLUMNS = 40, 200


def is_comment(row: Row) -> bool:
    return row[0].startswith("# ")


class Body:
    """Made from a file's first rows, stripped and not blank, of which the later ones are data."""

    def __init__(self, rows: list[Row], options: ReadOptions) -> None:
        self._marks = missing.marks(options) | missing.number_marks(options)
        self._kind = cache(self._kind_of)
        wide = [row for row in rows if filled(row) > 1 and not is_comment(row)]
        self._rows = wide if len(wide) > 1 else rows
        self._sample = self._rows[len(self._rows) // 2 :][-_SAMPLE_ROWS:]
        self._filled = median_low(map(filled, self._sample))
        self._reach = median_low(map(_reach, self._sample))
        self.width = max(map(len, self._sample))
        self.kinds: dict[int, str] = {}
        """For each column of numbers or of dates, which of the two."""
        for at in range(min(self.width, _SAMPLE_COLUMNS)):
            kinds = Counter(
                kind for cell in _column(self._sample, at) if (kind := self._kind(cell))
            )
            for kind in ("number", "date"):
                if kinds[kind] > kinds.total() / 2:
                    self.kinds[at] = kind

    def spans_table(self, row: Row) -> bool:
        """False for a title, a comment, or a detail such as `Exported:, 2024-01-31`."""
        if is_comment(row) and len(row) != self.width:
            return False
        is_detail = row[0].endswith(":") and filled(row) == 2
        spans = 2 * filled(row) >= self._filled and _reach(row) >= min(3, self._reach)
        return spans and not is_detail

    def names_every_column(self, row: Row) -> bool:
        """But for a saved index, and with no group's name repeated."""
        names = len(set(row) - {""}) + (not row[0])
        return names >= self._filled and not is_comment(row)

    def fits(self, row: Row) -> int:
        """How many of its cells are numbers or dates, in a column of them."""
        return sum(self._kind(row[at]) == kind for at, kind in self.kinds.items() if at < len(row))

    def misfits(self, row: Row) -> int:
        """How many stand out in a column of numbers or dates, and are no habit of that column."""
        others = [other for other in self._sample if other != row]
        return sum(
            self._kind(row[at]) not in ("", kind) and row[at] not in _column(others, at)
            for at, kind in self.kinds.items()
            if at < len(row)
        )

    def is_data(self, row: Row) -> bool:
        fits, misfits = self.fits(row), self.misfits(row)
        if fits and not misfits:
            return not self._numbers_are_names(row)
        if self.kinds and not fits:
            # With no number, it may be data with gaps, or a header that names only the text.
            return not misfits and self._labels_recur(row)
        # A header is repeated once a page at most.
        copies = self._rows.count(row) - 1
        return copies > max(len(self._rows) / 8, 2) or self._labels_recur(row)

    def is_subheader(self, row: Row) -> bool:
        """A row of units, or a header's second row."""
        misfits = self.misfits(row)
        if self.fits(row) or not misfits or len(row) < 2 or self._labels_recur(row):
            return False
        has_codes = any(cell[:1].isdigit() for cell in row)  # such as 1111A0
        return not self._labels(row) or (misfits > 1 and not has_codes)

    def _kind_of(self, cell: str) -> str:
        if cell in self._marks:
            return ""
        if (number := parse_number(cell)) and not number.unit:
            return "number"
        return "date" if _DATE.fullmatch(cell) else "text"

    def _labels(self, row: Row) -> list[int]:
        """The columns of text in which it has a value."""
        cells = enumerate(row[:_SAMPLE_COLUMNS])
        return [at for at, cell in cells if at not in self.kinds and cell not in self._marks]

    def _labels_recur(self, row: Row) -> bool:
        """Values come again further down their column, and names do not."""
        below = self._rows[self._rows.index(row) :] if row in self._rows else self._rows
        others = [other for other in below if other != row]
        recur = [row[at] in _column(others, at) for at in self._labels(row)]
        return any(recur) and 2 * sum(recur) >= len(recur)

    def _numbers_are_names(self, row: Row) -> bool:
        """As years, wavelengths and pandas' 0, 1, 2 are."""
        if self._labels_recur(row):
            return False
        later = [other for other in self._sample if other != row]
        if not row[0] and all(row[1:]) and all(_column(self._rows[1:], 0)):
            return True  # above a saved index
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
        are_years = values.min() >= 1800 and values.max() <= 2100
        counts = len(values) >= (2 if values[0] == 0 else 3) and (steps == 1).all()
        return all(map(str.isdigit, cells)) and bool(are_years or counts)


def _column(rows: list[Row], at: int) -> list[str]:
    return [row[at] for row in rows if at < len(row)]


def _reach(row: Row) -> int:
    return max(at for at, cell in enumerate(row, 1) if cell)
