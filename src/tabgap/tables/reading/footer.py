"""The totals and footnotes below a table."""

import re

import pyarrow as pa

from tabgap.tables.reading.numbers import parse_number
from tabgap.tables.reading.reservoir import TAIL

_TOTAL = re.compile(
    r"((grand )?totals?|sum|summe|gesamt|insgesamt|totale|totaal|average|mean|median) ?:?", re.I
)
# These may be names, so they go only below a total.
_STATISTIC = re.compile(r"(sd|std|st\.? ?dev|min|max|minimum|maximum|count|n)\.? ?:?", re.I)
_NOTE = re.compile(
    r"[*†‡©]|```|\(?\d+ rows?\b|(notes?|sources?|hinweis|quelle)\s*:"
    r"|(generated|exported|copyright|end of) ",
    re.I,
)
_CONTEXT = 1000


def footer_length(table: pa.Table) -> int:
    """How many of the last rows are not data."""
    if table.num_columns < 2:
        return 0
    columns = table.columns
    # Rows that may belong to the footer: their one value, or their first, is text.
    suspects: list[tuple[int, str, bool]] = []
    for row in range(len(table) - 1, max(len(table) - 1 - TAIL, 0), -1):
        values = ((at, column[row]) for at, column in enumerate(columns) if _holds(column[row]))
        at, first = next(values, (0, None))
        if first is None or first.type != pa.large_string():
            break
        text, is_alone = first.as_py().strip(), next(values, None) is None
        if not is_alone and not (_TOTAL.fullmatch(text) or _STATISTIC.fullmatch(text)):
            break
        suspects.append((at, text, is_alone))

    end = len(table) - len(suspects)
    length = 0
    for count, (at, text, is_alone) in enumerate(suspects, 1):
        above = [cell.strip() for cell in columns[at][:end][-_CONTEXT:].to_pylist() if cell]
        if text in above:
            break  # a label that the data uses, as Total is beside Male and Female
        if _TOTAL.fullmatch(text) or (is_alone and _is_note(text, above)):
            length = count  # what lies below a note is a note
    return length


def _holds(cell: pa.Scalar) -> bool:
    return cell.is_valid and (cell.type != pa.large_string() or bool(cell.as_py().strip()))


def _is_note(text: str, above: list[str]) -> bool:
    if _NOTE.match(text):
        return True
    if parse_number(text) or not any(map(str.isalpha, text)):
        return False
    if not any(any(map(str.isalpha, cell)) for cell in above):
        return True  # words below numbers, dates or nothing
    return len(text.split()) > 1 + max(len(cell.split()) for cell in above)
