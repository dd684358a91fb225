"""What only a workbook can hold."""

from datetime import date, timedelta
from pathlib import Path
from zipfile import ZipFile

import pytest
from openpyxl import Workbook

from tabgap.errors import UnusableTable
from tabgap.tables.reading import read_table
from tests.corpora.stand_in import zipped
from tests.reading.saving import changes

SAVED = Path(__file__).with_name("saved")
ROWS = [["region", "year", "sales"], *(["North", 2020 + n, 1.5 * n] for n in range(6))]


def rewritten(path, *replacements):
    with ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    for old, new in replacements:
        assert any(old in part for part in parts.values())
        parts = {name: part.replace(old, new) for name, part in parts.items()}
    (path.parent / "other.xlsx").write_bytes(zipped(parts))
    return path.parent / "other.xlsx"


def test_a_cover_sheet_is_passed_over(tmp_path):
    book = Workbook()
    book.active.append(["Made by", "Ann"])
    for name, factor in ("one", 1), ("two", 2):
        sheet = book.create_sheet(name)
        for row in [["x", "y"], *([n, 1.234 * factor] for n in range(10))]:
            sheet.append(row)
    path = tmp_path / "t.xlsx"
    book.save(path)
    assert read_table(path).y.tolist() == [1.234] * 10
    assert read_table(path, sheet="two", decimal=",").y.tolist() == [2.468] * 10
    with pytest.raises(UnusableTable, match="did you mean 'two'"):
        read_table(path, sheet="twoo")


def test_merged_cells_share_their_value(read_sheet):
    frame = read_sheet([["Sales"], *ROWS], merged=["A1:C1", "A3:A8", "C4:C5"])
    assert frame.region.tolist() == ["North"] * 6
    assert frame.sales.tolist() == [0, 1.5, 1.5, 4.5, 6, 7.5]
    assert changes(frame)["merged range filled with its value", ""] == 2


def test_a_merged_header_of_two_rows(read_sheet):
    rows = [["region", "figures"], [None, "year", "sales"], *ROWS[1:]]
    assert read_sheet(rows, merged=["A1:A2", "B1:C1"]).equals(read_sheet(ROWS))


def test_a_formula_needs_its_stored_value(read_sheet, tmp_path):
    with pytest.raises(UnusableTable, match="cell C8 holds a formula with no stored value"):
        read_sheet([*ROWS, ["South", 2020, "=C3*2"]])
    path = tmp_path / "table.xlsx"
    assert read_table(rewritten(path, (b"<v />", b"<v>3</v>"))).sales.tolist()[-1] == 3
    with pytest.raises(UnusableTable, match="no stored value"):
        read_table(rewritten(path, (b"<v />", b"<v>0</v>")))  # as XlsxWriter saves it
    computed = rewritten(path, (b"<v />", b"<v>0</v>"), (b' fullCalcOnLoad="1"', b""))
    assert read_table(computed).sales.tolist()[-1] == 0


def test_a_strict_workbook_is_named(read_sheet, tmp_path):
    read_sheet(ROWS)
    strict = b"schemas.openxmlformats.org/spreadsheetml/2006", b"purl.oclc.org/ooxml/spreadsheetml"
    with pytest.raises(UnusableTable, match="Strict OOXML"):
        read_table(rewritten(tmp_path / "table.xlsx", strict))


def test_dates_that_lost_their_format(read_sheet):
    header, days = ["Order date", "salary"], range(9)
    dated = read_sheet([header, *([date(2024, 1, 1) + timedelta(n), 45292] for n in days)])
    counted = read_sheet([header, *([45292 + n, 45292] for n in days)])
    assert counted.equals(dated)
    assert counted.iloc[0].tolist() == ["2024-01-01", 45292]
    assert changes(counted) == {("day numbers read as dates", "Order date"): 9}


def test_notes_and_tables_around_the_first(read_sheet):
    noted = [*ROWS[:2], [*ROWS[2], None, "ask Ann"], *ROWS[3:], [], ["Checked by Bo"]]
    assert read_sheet(noted).dropna(axis="columns", how="all").equals(read_sheet(ROWS))
    with pytest.raises(UnusableTable, match="row 9 looks like the header of a second table"):
        read_sheet([*ROWS, [], ["item", "price"], ["tea", 2]])


def test_a_short_first_sheet_is_named(tmp_path):
    book = Workbook()
    for sheet, rows in (book.active, ROWS[:4]), (book.create_sheet("long"), ROWS):
        for row in rows:
            sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    frame = read_table(tmp_path / "t.xlsx")
    assert changes(frame) == {("short sheet 'Sheet' passed over; set `sheet` to read it", ""): 1}
    assert (len(frame), len(read_table(tmp_path / "t.xlsx", sheet="Sheet"))) == (6, 3)


@pytest.mark.parametrize("name", ["sales.xls", "sales.ods"])
def test_the_other_formats(name):
    """Each has a cover, a margin and an error cell. The first has a title and merged cells too."""
    frame = read_table(SAVED / name, decimal=",")
    assert frame.fillna(-1).to_dict("list") == {
        "region": ["North"] * 6,
        "year": list(range(2020, 2026)),
        "sales": pytest.approx([0, -1, 2.468, 3.702, 4.936, 6.17]),
        "day": [f"2024-01-0{day}" for day in range(1, 7)],
        "open": [True, False] * 3,
    }
    assert frame.year.dtype == "int64"


@pytest.mark.parametrize("rename", [str.upper, lambda name: name.replace("/", "\\")])
def test_parts_are_found_however_their_names_are_spelt(read_sheet, tmp_path, rename):
    expected = read_sheet(ROWS)
    with ZipFile(tmp_path / "table.xlsx") as archive:
        parts = {rename(name): archive.read(name) for name in archive.namelist()}
    (tmp_path / "other.xlsx").write_bytes(zipped(parts))
    assert read_table(tmp_path / "other.xlsx").equals(expected)


def test_a_password_is_named(tmp_path):
    # In an .xls file, a FILEPASS record says that the rest is encrypted.
    plain = (SAVED / "sales.xls").read_bytes()
    locked = plain.replace(b"\xe1\x00\x02\x00\xb0\x04", b"\x2f\x00\x02\x00\x01\x00")
    (tmp_path / "t.xls").write_bytes(locked)
    for path in SAVED / "password.xlsx", tmp_path / "t.xls":
        with pytest.raises(UnusableTable, match="has a password"):
            read_table(path)


def test_a_workbook_with_nothing_to_see(tmp_path):
    book = Workbook()
    book.create_sheet("data")
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(UnusableTable, match="is empty"):
        read_table(tmp_path / "t.xlsx")
    book["data"].append(ROWS[0])
    book["data"].sheet_state = "hidden"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(UnusableTable, match="set `sheet` to the hidden 'data'"):
        read_table(tmp_path / "t.xlsx")


@pytest.mark.parametrize("error", ["#NAME?", "#GETTING_DATA"])
def test_an_error_is_missing_in_any_column(read_sheet, error):
    frame = read_sheet([*ROWS, [error, 2020, 1], ["South", error, error], ROWS[1]])
    assert frame.isna().sum().tolist() == [1, 1, 1]
