"""CSV, TSV and their kin."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import islice

from tabgap.errors import UnusableTable
from tabgap.tables.reading import limits
from tabgap.tables.reading.cells import Cells
from tabgap.tables.reading.files import TableFile
from tabgap.tables.reading.grid import Grid, find_table
from tabgap.tables.reading.numbers import parse_number
from tabgap.tables.reading.options import ReadOptions
from tabgap.tables.reading.rows import Row, hold_rows
from tabgap.tables.reading.text import detect_encoding, read_lines

_SAMPLE_LINES, _SAMPLE_CHARACTERS = 100, 16_000


def read_delimited(file: TableFile, options: ReadOptions, max_rows: int | None) -> Cells:
    with _open_grid(file, options) as (grid, delimiter):
        held = hold_rows(grid.rows, len(grid.names), options, max_rows)
    return Cells(grid.names, held, delimiter, grid.notes)


def count_columns(file: TableFile, options: ReadOptions) -> int:
    """From the first rows alone."""
    with _open_grid(file, options) as (grid, _):
        return len(grid.names)


@contextmanager
def _open_grid(file: TableFile, options: ReadOptions) -> Iterator[tuple[Grid, str]]:
    encoding = options.encoding or detect_encoding(file)
    with closing(read_lines(file, encoding)) as lines:
        sample = _sample(islice(lines, options.skip_rows, None))
    delimiter, quote, escape = _sniff(sample, options, _usual_delimiter(file, sample))
    with closing(read_lines(file, encoding)) as lines:
        grid = find_table(_split(lines, delimiter, quote, escape), options, delimiter)
        notes = [f"encoding {encoding}", f"delimiter {delimiter!r}", *grid.notes]
        yield replace(grid, notes=notes), delimiter


def _sample(lines: Iterable[str]) -> str:
    """The first lines, less comments, whose punctuation would mislead the sniffer."""
    sample = ""
    wanted = (line for line in lines if line.strip() and not line.startswith(("# ", "##")))
    for line in islice(wanted, _SAMPLE_LINES):
        sample += line[:_SAMPLE_CHARACTERS]
        if len(sample) >= _SAMPLE_CHARACTERS:
            break
    return sample


def _usual_delimiter(file: TableFile, sample: str) -> str:
    """NumPy's savetxt and R's write.table put spaces between fields. So do prose and logs."""
    words = sample.split() if file.suffix == ".txt" else []
    fields = sum(word[0] == '"' or bool(parse_number(word)) for word in words)
    return " " if 2 * fields > len(words) else ","


def _sniff(sample: str, options: ReadOptions, usual: str) -> tuple[str, str, str | None]:
    """The delimiter, the quote and the escape character."""
    import clevercsv  # slow to import, and building the DAG does not need it

    if not sample:
        raise UnusableTable("is empty")
    if options.delimiter and options.quote is not None:
        return options.delimiter, options.quote, None
    found = clevercsv.Sniffer().sniff(
        sample.replace("\0", ""), options.delimiter or ",;\t|" + usual
    )
    if found is None:
        raise UnusableTable("its delimiter is unclear; set `delimiter` and `quote`")
    # A sample with one column or no quotes says nothing of them, so the usual ones hold.
    quote = "'" if found.quotechar == "'" else '"'
    return (
        options.delimiter or found.delimiter or usual,
        quote if options.quote is None else options.quote,
        "\\" if found.escapechar == "\\" and f"\\{quote}" in sample else None,
    )


def _split(lines: Iterable[str], delimiter: str, quote: str, escape: str | None) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE))
    reader = csv.reader(
        lines,
        delimiter=delimiter,
        quotechar=quote or None,
        quoting=csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE,
        escapechar=escape,
        skipinitialspace=True,
        strict=True,  # or one stray quote swallows the rows after it
    )
    try:
        yield from reader
    except csv.Error as error:
        raise UnusableTable(
            f"line {reader.line_num}: a quote does not close ({error}); "
            'if quotes are part of the text, set `quote` to ""'
        ) from None
