"""Weka's ARFF, dense or sparse. SciPy's reader takes neither sparse rows nor string columns."""

import re
from collections.abc import Iterator
from contextlib import closing

from tabgap.errors import UnusableTable
from tabgap.tables.reading import limits
from tabgap.tables.reading.cells import Cells
from tabgap.tables.reading.files import TableFile
from tabgap.tables.reading.options import ReadOptions
from tabgap.tables.reading.rows import Row, hold_rows
from tabgap.tables.reading.text import detect_encoding, read_lines

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s++({_QUOTED}|[^\s{{]++)\s*+(.*)", re.IGNORECASE)
_FIELD = re.compile(rf"(?:^|[,\t])\s*+((?:\d++\s++)?(?:{_QUOTED})|[^,\t]*+)")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}

Lines = Iterator[tuple[int, str]]


def read_arff(file: TableFile, options: ReadOptions, max_rows: int | None) -> Cells:
    with closing(read_lines(file, options.encoding or detect_encoding(file))) as text:
        stripped = enumerate(map(str.strip, text), 1)
        lines = ((number, line) for number, line in stripped if line and line[0] != "%")
        names, zeros = _read_header(lines)
        return Cells(names, hold_rows(_rows(lines, zeros), len(names), options, max_rows))


def _read_header(lines: Lines) -> tuple[list[str], Row]:
    """Each column's name, and the value that a sparse row gives it by leaving it out."""
    names: list[str] = []
    zeros: Row = []
    for _, line in lines:
        if line.lower().startswith("@data"):
            return names, zeros
        if attribute := _ATTRIBUTE.match(line):
            name, kind = attribute.groups()
            names.append(_unquote(name))
            zeros.append(_unquote(_FIELD.findall(kind[1:-1])[0]) if kind[:1] == "{" else "0")
            limits.check_shape(0, len(names))
    raise UnusableTable("has no @data line, so it is not ARFF")


def _rows(lines: Lines, zeros: Row) -> Iterator[Row]:
    for number, line in lines:
        if line[0] != "{":
            row = [_unquote(field) for field in _FIELD.findall(line)]
        else:
            row = zeros.copy()
            for field in filter(None, _FIELD.findall(line[1:].removesuffix("}"))):
                at, _, value = field.partition(" ")
                if not at.isdecimal() or len(at) > 9 or int(at) >= len(row):
                    raise UnusableTable(f"line {number}: {at[:40]!r} is not a column's number")
                row[int(at)] = _unquote(value)
        if len(row) != len(zeros):
            raise UnusableTable(f"line {number} has {len(row)} values for {len(zeros)} attributes")
        yield row


def _unquote(field: str) -> str:
    field = field.strip()
    if len(field) < 2 or field[0] not in "'\"" or field[-1] != field[0]:
        return field
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), field[1:-1])
