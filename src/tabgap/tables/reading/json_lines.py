"""JSON Lines: one object a line."""

import json
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain

from tabgap.errors import UnusableTable
from tabgap.tables.reading import limits
from tabgap.tables.reading.cells import Cells
from tabgap.tables.reading.files import TableFile
from tabgap.tables.reading.numbers import spell_float
from tabgap.tables.reading.options import ReadOptions
from tabgap.tables.reading.reservoir import TYPING_ROWS
from tabgap.tables.reading.rows import Row, hold_rows
from tabgap.tables.reading.text import detect_encoding, read_lines


def read_json_lines(file: TableFile, options: ReadOptions, max_rows: int | None) -> Cells:
    positions: dict[str, int] = {}
    with closing(read_lines(file, options.encoding or detect_encoding(file))) as lines:
        rows = _rows(lines, positions)
        first = next(rows, [])
        held = hold_rows(chain([first], rows), len(first), options, max_rows)
    return Cells([_spell(key) for key in positions], held)


def _rows(lines: Iterable[str], positions: dict[str, int]) -> Iterator[Row]:
    """Adds each new key to `positions`."""
    written = 0
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise UnusableTable(f"line {number} is not one whole JSON object: {line[:40]!r}")
        for key in record:
            positions.setdefault(key, len(positions))
        limits.check_shape(0, len(positions))
        written += len(record)
        limits.check_padding(min(number, TYPING_ROWS) * len(positions), written)
        row = [""] * len(positions)
        for key, value in record.items():
            row[positions[key]] = _spell(value)
        yield row


def _spell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return spell_float(value)
    text = str(value)
    # JSON can spell half of a surrogate pair, which is not text.
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
