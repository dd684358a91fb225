"""A file's lines of text."""

import io
from collections.abc import Generator
from functools import partial

import chardet

from tabgap.errors import UnusableTable
from tabgap.tables.reading import limits
from tabgap.tables.reading.files import TableFile

# Offered every encoding, a detector takes a Latin-1 table with a few accents for Big5.
_DETECTED = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_SAMPLE_BYTES = 4 << 20


def detect_encoding(file: TableFile) -> str:
    with file.open() as stream:
        sample = stream.read(_SAMPLE_BYTES)
    found = chardet.detect(sample, max_bytes=_SAMPLE_BYTES, include_encodings=_DETECTED)["encoding"]
    if found is None:
        raise UnusableTable("looks like binary data, not text; if it is text, set `encoding`")
    return "utf-8" if found == "ascii" else found


def read_lines(file: TableFile, encoding: str) -> Generator[str]:
    """A byte that is not in `encoding` becomes an escape, so distinct values stay distinct."""
    with file.open() as stream, io.TextIOWrapper(stream, encoding, "backslashreplace") as text:
        for line in iter(partial(text.readline, limits.MAX_LINE), ""):
            if len(line) == limits.MAX_LINE:
                raise UnusableTable(f"has a line past the limit of {limits.MAX_LINE:,} characters")
            yield line.removeprefix("\ufeff")  # files that were joined keep a BOM each
