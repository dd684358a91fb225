"""A format that declares its types loses no row and no value."""

from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal

from tabgap.tables.reading import read_table
from tabgap.tables.table import Table
from tests.reading.saving import changes, save

FORMATS = ["parquet", "feather", "jsonl", "arff"]


@pytest.fixture
def read_arrow(tmp_path):
    def read(columns, **options):
        pq.write_table(pa.table(columns), tmp_path / "t.parquet")
        return read_table(tmp_path / "t.parquet", **options)

    return read


@pytest.mark.parametrize("suffix", FORMATS)
def test_no_row_or_label_is_lost(tmp_path, suffix):
    kinds = ["max"] * 35 + ["mean"] * 35 + ["Null", "NA", "?", "", " a", "a", None, "Total"]
    table = pd.DataFrame({"kind": kinds, "n": [*[1.5] * 76, None, 114]})
    frame = read_table(save(table, tmp_path / f"t.{suffix}"))
    assert_frame_equal(frame, table)
    assert frame.attrs["changes"] == []


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "12"],
        ["1.1", "1.10"],
        ["2,4", "3"],
        ["50-", "55-"],
        ["$5", "€7"],
        ["1.5", "N/A"],
        ["+4420", "+331"],
        ["9007199254740993", "5"],
        ["NAN", "1"],
    ],
    ids=" ".join,
)
def test_text_stays_where_numbers_would_lose_something(read_arrow, cells):
    assert read_arrow({"x": cells}).x.tolist() == cells


def test_text_that_is_plainly_numbers_becomes_numbers(read_arrow):
    frame = read_arrow({"price": ["$1,200.50", "$3"], "n": ["7", "-2"], "de": ["0,05", "1.200,5"]})
    assert frame.to_dict("list") == {"price": [1200.5, 3], "n": [7, -2], "de": [0.05, 1200.5]}
    assert changes(frame) == {("text read as numbers", name): 2 for name in frame}


def test_settings_still_apply(read_arrow):
    columns = {"x": ["1.5", "N/A"], "t": [-999, 3], "zip": [10, 20]}
    frame = read_arrow(columns, missing=["N/A", -999], text_columns=["zip"])
    assert frame.fillna(0).to_numpy().tolist() == [[1.5, 0, "10"], [0, 3, "20"]]


@pytest.mark.parametrize("suffix", ["parquet", "feather"])
@pytest.mark.parametrize("levels", [[1, 2], ["1", "2"], [1.5, 2.5]], ids=str)
def test_a_declared_categorical_stays_so(tmp_path, suffix, levels):
    table = pd.DataFrame({"c": pd.Categorical([*levels, None] * 9)})
    frame = read_table(save(table, tmp_path / f"t.{suffix}"))
    assert frame.c.cat.categories.tolist() == list(map(str, levels))
    assert Table.from_frame(frame).holds_numbers.tolist() == [False]


def test_parquet_types(read_arrow):
    frame = read_arrow({"d": [Decimal("1.10"), None], "l": [[1, 2], None], "b": [b"\xff", b"ok"]})
    expected = {"d": [1.1, None], "l": ["[1, 2]", None], "b": ["\\xff", "ok"]}
    assert_frame_equal(frame, pd.DataFrame(expected))


@pytest.mark.parametrize("zone", [None, "UTC", "Europe/Paris"])
def test_far_timestamps(read_arrow, zone):
    far = pa.array([1608822900000000000, 1608822900000000001, 0], pa.timestamp("us", zone))
    nested = pa.StructArray.from_arrays([far], ["at"])
    frame = read_arrow({"at": far, "in": nested, "of": pa.ListArray.from_arrays([0, 1, 2, 3], far)})
    assert Table.from_frame(frame).cells.tolist() == [[0, 1, 2]] * 3


def test_json_keys_may_come_late_and_in_any_order(read_text):
    frame = read_text('{"a": 1}\n\n{}\n{"b": [1], "a": 2}\n', "t.jsonl")
    assert_frame_equal(frame, pd.DataFrame({"a": [1, None, 2], "b": [None, None, "[1]"]}))


ARFF = "% about\n@RELATION r\n@attribute x REAL % in m\n@attribute 'the y' {no,'yes, 5%'}\n@data\n"


@pytest.mark.parametrize(
    "rows",
    [
        "0.5,'yes, 5%'\n0 , no\n",
        "0.5,'yes, 5%' % note\n% note\n0,no%note\n",
        '0.5,"yes, 5\\%",\n0,no,\n',
        "0.5\t'yes, 5%'\n0 no\n",
        "0.5,'yes, 5%', {2}\n0,no,{0.5}\n",
        "{0 0.5, 1 'yes, 5%'}\n{}\n",
        "{0 0.5, 1 'yes, 5%'}, {2}\n{}, {3}\n",
    ],
    ids=["dense", "comments", "last commas", "blanks", "weights", "sparse", "sparse weights"],
)
def test_arff_rows(read_text, rows):
    frame = read_text(ARFF + rows, "t.arff")
    assert frame.to_dict("list") == {"x": [0.5, 0], "the y": ["yes, 5%", "no"]}


def test_arff_attributes(read_text):
    header = (
        "@attribute a {'?',NA,null}\n@attribute n {1,2}\n@attribute d date \"yyyy MM\"\n@data\n"
    )
    frame = read_text(header + "'?',1,'2001 04'\nNA,2,?\nnull,1,?\n?,?,?\n", "t.arff")
    assert frame.astype(object).fillna("-").to_dict("list") == {
        "a": ["?", "NA", "null", "-"],
        "n": ["1", "2", "1", "-"],
        "d": ["2001 04", "-", "-", "-"],
    }
    assert not Table.from_frame(frame).holds_numbers.any()
