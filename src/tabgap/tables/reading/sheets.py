"""CSV files and workbooks, as rows of text that a person may have laid out."""

import csv
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import islice
from typing import Any
from xml.etree.ElementTree import iterparse
from zipfile import ZipFile

import pandas as pd
import pyarrow as pa

from tabgap.errors import UnusableTable, describe, suggest
from tabgap.tables.reading import files
from tabgap.tables.reading.header import Row, filled
from tabgap.tables.reading.layout import Layout
from tabgap.tables.reading.numbers import parse_number
from tabgap.tables.reading.rows import TEXT, Held, Reading, spell

_QUOTED = re.compile(r'(?<![^,;\t|\n ])"(?:[^"]|"")*+(?:"(?![^,;\t|\n])|\Z)')
_DATE_NAME = re.compile(r"(?i:(?<![a-z])(date|datum)(?![a-z])|^day$)|[a-z]Date\b")


def read_delimited(reading: Reading) -> Held:
    return delimited_layout(reading).read()


def delimited_layout(reading: Reading) -> Layout:
    """Reads only the first rows, so it gives a file's column names quickly."""
    encoding = reading.encoding()
    sample = _sample(islice(reading.file.lines(encoding), reading.options.skip_rows, None))
    dialect = _sniff(sample, reading)
    reading.notes.append(f"delimiter {dialect['delimiter']!r}")
    return Layout(_split(reading.file.lines(encoding), dialect), dialect["delimiter"], reading)


def _split(lines: Iterable[str], dialect: dict[str, Any]) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), files.MAX_LINE))
    # Unless it is strict, one stray quote swallows the rows after it.
    rows = csv.reader(lines, skipinitialspace=True, strict=True, **dialect)
    try:
        yield from rows
    except csv.Error as error:
        raise UnusableTable(
            f"line {rows.line_num}: a quote does not close ({error}); the file is cut short, "
            'or quotes are part of its text, in which case set `quote` to ""'
        ) from None


def _sample(lines: Iterable[str]) -> str:
    """The first lines, less comments and long quoted cells, whose commas mislead the sniffer."""
    text = ""
    for line in islice((line for line in lines if not line.startswith(("# ", "##"))), 5000):
        if len(text := text + line) > 1 << 19:
            break
    text = _QUOTED.sub(lambda cell: '"x"' if "\n" in cell[0] or cell[0][200:] else cell[0], text)
    kept = filter(str.strip, text.replace("\0", "").split("\n"))
    sample = "".join(f"{line}\n" for line in islice(kept, 100))[:16_000]
    return sample[: sample.rfind("\n") + 1] or sample


def _sniff(sample: str, reading: Reading) -> dict[str, Any]:
    """The delimiter, the quote and the escape character, as keywords of `csv.reader`."""
    import clevercsv  # slow to import, and planning a run does not need it

    if not sample:
        raise UnusableTable("is empty")
    delimiter, quote, escape = reading.options.delimiter, reading.options.quote, None
    if not delimiter or quote is None:
        # NumPy's savetxt and R's write.table put spaces between fields. So do prose and logs.
        words = sample.split() if reading.file.suffix == ".txt" else []
        fields = sum(word[0] == '"' or bool(parse_number(word)) for word in words)
        usual = " " if 2 * fields > len(words) else ","
        if (found := clevercsv.Sniffer().sniff(sample, delimiter or ",;\t|" + usual)) is None:
            raise UnusableTable("its delimiter is unclear; set `delimiter` and `quote`")
        # A sample with one column or no quotes says nothing of them, so the usual ones hold.
        delimiter = delimiter or found.delimiter or usual
        is_single = found.quotechar == "'" and 2 * sample.count("'") >= sample.count("\n")
        quote = ("'" if is_single else '"') if quote is None else quote
        escape = "\\" if found.escapechar == "\\" and f"\\{quote}" in sample else None
    quoting = {"quotechar": quote} if quote else {"quoting": csv.QUOTE_NONE}
    return {"delimiter": delimiter, "escapechar": escape, **quoting}


def read_workbook(reading: Reading) -> Held:
    import openpyxl  # slow to import, and most folders hold no workbook

    with reading.file.open(seekable=True) as stream, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
        with ZipFile(stream) as archive:
            parts = archive.infolist()
            size, packed = sum(p.file_size for p in parts), sum(p.compress_size for p in parts)
            files.check_size(size, files.MAX_WORKBOOK_BYTES, packed)
            about = b"".join(archive.read(p) for p in parts if p.filename == "xl/workbook.xml")
        if b"purl.oclc.org/ooxml/spreadsheetml" in about:
            raise UnusableTable("is a Strict OOXML workbook; save it as a plain Excel workbook")
        with _explaining_damage():
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
        with closing(book):
            sheet = _choose_sheet(book.worksheets, reading.options.sheet)
            reading.notes.append(f"sheet {sheet.title!r} of {len(book.worksheets)}")
            merged = _scan_sheet(sheet, is_uncomputed=b'fullCalcOnLoad="1"' in about)
            held = Layout(_unmerged(_sheet_rows(sheet), merged, reading), None, reading).read()
    return replace(held, table=_with_dates(held.table, reading))


@contextmanager
def _explaining_damage() -> Iterator[None]:
    try:
        yield
    except UnusableTable:
        raise
    except Exception as error:  # openpyxl has no error type of its own for a damaged file
        raise UnusableTable(f"is not a readable workbook ({describe(error)})") from error


def _choose_sheet(sheets: list[Any], name: str | None) -> Any:
    """The one named, or the first that holds a table, which a cover or a page of notes does not."""
    if name is not None:
        by_name = {sheet.title: sheet for sheet in sheets}
        if name not in by_name:
            raise UnusableTable(f"has no `sheet` named {name!r}; {suggest(name, by_name)}")
        return by_name[name]
    if not (visible := [sheet for sheet in sheets if sheet.sheet_state == "visible"]):
        raise UnusableTable("has no visible sheet")

    def table_rows(sheet: Any) -> int:
        return min(8, sum(filled(row) > 1 for row in islice(_sheet_rows(sheet), 200)))

    return visible[0] if len(visible) == 1 else max(visible, key=table_rows)


def _sheet_rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # many programs write wrong ones, which would cut the table
    last = 0  # a sheet may end in a million rows that only have a format
    with _explaining_damage():
        for number, values in enumerate(sheet.values, 1):
            if number > 1 << 20:
                raise ValueError("more rows than a sheet can have")
            cells = ((spell(value) or "").removesuffix(" 00:00:00") for value in values)
            row = [cell if cell.strip() else "" for cell in cells]
            while row and not row[-1]:
                row.pop()
            if row:
                yield from [*([] for _ in range(last + 1, number)), row]
                last = number


def _scan_sheet(sheet: Any, is_uncomputed: bool) -> list[tuple[int, int, int, int]]:
    """Refuse formulas with no value, and list the merged ranges. openpyxl streams neither."""
    from openpyxl.utils import range_boundaries

    merged, formulas = [], dict[str, str]()
    with _explaining_damage(), sheet._get_source() as source:
        for _, element in iterparse(source):
            tag = element.tag.rpartition("}")[2]
            if tag == "c" and len(element) and element[0].tag.endswith("}f"):
                value = element.findtext("{*}v") or element.get("t", "n").strip("n")
                formulas.setdefault(
                    value if value in ("", "0") else "stored", element.get("r", "?")
                )
            elif tag == "mergeCell":
                left, top, right, bottom = map(int, range_boundaries(element.attrib["ref"]))
                merged.append((top, bottom, left - 1, right))
            elif tag == "row":
                element.clear()
    # XlsxWriter stores 0 for every formula, and asks the spreadsheet to compute them on loading.
    if "" in formulas or (is_uncomputed and list(formulas) == ["0"]):
        raise UnusableTable(
            f"cell {formulas.get('') or formulas.get('0')} holds a formula with no stored value; "
            "open the workbook in a spreadsheet program, and save it"
        )
    return merged


def _unmerged(
    rows: Iterable[Row], merged: list[tuple[int, int, int, int]], reading: Reading
) -> Iterator[Row]:
    """Give a merged range's value to all its cells, unless it is alone in its row, like a title."""
    waiting = sorted(merged, reverse=True)
    active: list[tuple[int, int, int, str]] = []
    for number, row in enumerate(rows, 1):
        active = [each for each in active if each[0] >= number]
        while waiting and waiting[-1][0] <= number:
            _, bottom, left, right = waiting.pop()
            if left < len(row) and row[left] and (filled(row) > 1 or right - left == 1):
                active.append((bottom, left, right, row[left]))
                reading.count("merged range filled with its value", row[left])
        for _, left, right, value in active if row else ():
            row += [""] * (right - len(row))
            row[left:right] = [value] * (right - left)
        yield row


def _with_dates(table: pa.Table, reading: Reading) -> pa.Table:
    """A date that lost its format is a count of days. Its name and its range give it away."""
    for at, name in enumerate(table.column_names):
        if _DATE_NAME.search(name) and table[at].type in (pa.int64(), pa.float64()):
            days = table[at].to_pandas()
            if days.count() and days.dropna().between(20_000, 60_000).all():  # 1954 to 2064
                dates = pd.to_datetime(days, unit="D", origin="1899-12-30").dt.round("s")
                table = table.set_column(at, name, pa.array(dates.astype("str"), TEXT))
                reading.count(
                    "day numbers read as dates", f"{days.min():g}", name, int(days.count())
                )
    return table
