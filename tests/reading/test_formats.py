"""One table reads the same from every format, whole or cut."""

import bz2
import gzip
import lzma
import pickle
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

import tabgap
from tabgap.errors import UnusableTable
from tabgap.tables.reading import read_table, rows
from tabgap.tables.reading.options import ReadKeywords, ReadOptions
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
    if suffix == "arff":  # which has no booleans
        table = table.astype({"active": "str"})
    frame = tabgap.read_table(save(table, tmp_path / f"t.{suffix}"))
    assert_frame_equal(frame, table, check_exact=True)
    np.testing.assert_array_equal(tabgap.featurize(frame), tabgap.featurize(table))


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_stream_keeps_the_rows_that_a_cut_would(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(rows, "TYPING_ROWS", 50)
    monkeypatch.setattr(rows, "_BATCH_BYTES", 9000)
    saved = table = make_table(1000).drop(columns="active")
    if suffix in ("csv", "tsv", "xlsx"):
        total = pd.DataFrame({"name": ["Total"], "count": [table["count"].sum()]})
        saved = pd.concat([table[:400], pd.DataFrame(index=range(3)), table[400:], total])
    frame = read_table(save(saved, tmp_path / f"t.{suffix}"), max_rows=40)
    assert_frame_equal(frame, table.take(kept_positions(1000, 40)), check_dtype=False)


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


def test_changes_are_plain_data_that_pandas_does_not_copy_for_each_column(read_text):
    frame = read_text("land,n\nNA,1\nDE,2\nNA,5\n")
    expected = [{"change": "marker read as missing", "column": "land", "count": 2, "example": "NA"}]
    assert frame.attrs["changes"] == expected
    assert frame["n"].attrs["changes"] is frame.attrs["changes"]
    assert b"tabgap" not in pickle.dumps(frame)
    assert read_text(make_table().to_csv(index=False)).attrs["changes"] == []


def test_every_setting_is_a_typed_keyword():
    assert list(ReadKeywords.__annotations__) == list(ReadOptions.model_fields)
