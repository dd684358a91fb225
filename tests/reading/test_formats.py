"""One table reads the same from every format, whole or cut."""

import bz2
import gzip
import lzma
from decimal import Decimal
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl import Workbook
from pandas.testing import assert_frame_equal

import tabgap
from tabgap.errors import UnusableTable
from tabgap.tables.reading import read_table, reservoir, rows
from tabgap.tables.table import kept_positions
from tests.reading.saving import WRITERS, make_table, save

PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda content: pa.compress(content, "zstd", asbytes=True),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_format_gives_the_table_and_its_features(tmp_path, suffix):
    table = make_table()
    frame = tabgap.read_table(save(table, tmp_path / f"t.{suffix}"))
    assert_frame_equal(frame, table, check_exact=True)
    np.testing.assert_array_equal(tabgap.featurize(frame), tabgap.featurize(table))


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_stream_keeps_the_rows_that_a_cut_would(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(reservoir, "TYPING_ROWS", 50)
    monkeypatch.setattr(rows, "_BATCH_BYTES", 9000)
    table = make_table(1000)
    blank = pd.DataFrame(index=range(3))
    total = pd.DataFrame({"name": ["Total"], "count": [table["count"].sum()]})
    saved = pd.concat([table[:400], blank, table[400:], total], ignore_index=True)
    frame = read_table(save(saved, tmp_path / f"t.{suffix}"), max_rows=40)
    expected = table.take(kept_positions(1000, 40)).reset_index(drop=True)
    assert_frame_equal(frame, expected, check_dtype=False)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("packing", PACKERS)
def test_compressed(tmp_path, suffix, packing):
    packed = tmp_path / f"T.{suffix}.{packing}".upper()
    packed.write_bytes(PACKERS[packing](save(make_table(), tmp_path / f"t.{suffix}").read_bytes()))
    assert_frame_equal(read_table(packed), make_table())


def test_zips(tmp_path):
    with ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.write(save(make_table(), tmp_path / "t.xlsx"), "in/t.xlsx")
        archive.writestr("__MACOSX/in/._t.xlsx", "attributes")
    assert_frame_equal(read_table(tmp_path / "all.zip"), make_table())
    with ZipFile(tmp_path / "all.zip", "a") as archive:
        archive.writestr("u.csv", "a,b\n1,2\n")
    with pytest.raises(UnusableTable, match=r"2 tables; name one, as in all\.zip/in/t\.xlsx"):
        read_table(tmp_path / "all.zip")
    assert read_table(tmp_path / "all.zip/u.csv").to_dict("list") == {"a": [1], "b": [2]}


def test_parquet_types(tmp_path):
    columns = {
        "decimal": [Decimal("1.10"), Decimal("2.25")],
        "list": [[1, 2], None],
        "bytes": [b"\xff", b"ok"],
        "coded": pa.array(["x", "y"]).dictionary_encode(),
        "spelt": ["$1,200.50", "N/A"],
    }
    pq.write_table(pa.table(columns), tmp_path / "t.parquet")
    expected = {
        "decimal": [1.1, 2.25],
        "list": ["[1, 2]", None],
        "bytes": ["\\xff", "ok"],
        "coded": ["x", "y"],
        "spelt": [1200.5, None],
    }
    assert_frame_equal(read_table(tmp_path / "t.parquet"), pd.DataFrame(expected))


def test_sparse_arff(read_text):
    header = "@relation r\n@attribute x real\n@attribute 'the y' {no,'yes, very'}\n@data\n"
    frame = read_text(header + "{0 1.5, 1 'yes, very'}\n{}\n2 , no\n", "t.arff")
    assert frame.to_dict("list") == {"x": [1.5, 0, 2], "the y": ["yes, very", "no", "no"]}


def test_json_keys_may_come_late_and_in_any_order(read_text):
    frame = read_text('{"a": 1}\n\n{"b": [1], "a": 2}\n', "t.jsonl")
    assert_frame_equal(frame, pd.DataFrame({"a": [1, 2], "b": [None, "[1]"]}))


def test_a_cover_sheet_is_passed_over(tmp_path):
    book = Workbook()
    book.active.append(["Made by", "Ann"])
    for name, factor in ("one", 1), ("two", 2):
        sheet = book.create_sheet(name)
        for row in [["x", "y"], *([at, 1.234 * factor] for at in range(10))]:
            sheet.append(row)
    book.save(path := tmp_path / "t.xlsx")
    assert read_table(path).y.tolist() == [1.234] * 10
    assert read_table(path, sheet="two", decimal=",").y.tolist() == [2.468] * 10
    with pytest.raises(UnusableTable, match="did you mean 'two'"):
        read_table(path, sheet="twoo")
