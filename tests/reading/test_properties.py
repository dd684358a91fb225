"""Quick, seeded properties. `benchmarks/fuzz_reader.py` is the long run."""

from contextlib import suppress
from random import Random

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from tabgap.errors import UnusableTable
from tabgap.tables.reading import read_table
from tabgap.tables.reading.numbers import parse_number
from tests.reading.damage import damage
from tests.reading.saving import WRITERS, make_table, save

QUICK = settings(derandomize=True, database=None, deadline=None, max_examples=60)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("properties")
    for suffix in WRITERS:
        save(make_table(12), folder / f"sound.{suffix}")
    return folder


@QUICK
@given(
    rows=st.lists(
        st.tuples(
            st.floats(allow_nan=False),
            st.integers(-(10**12), 10**12),
            st.text("ab é,;|\t\"'\n#", max_size=6).map("x{}z".format),
        ),
        min_size=4,
        max_size=12,
    ),
    style=st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("|", ",")]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_a_saved_table_comes_back(folder, rows, style, encoding):
    table = pd.DataFrame(rows, columns=["real", "whole", "text"])
    delimiter, decimal = style
    table.to_csv(folder / "t.csv", index=False, sep=delimiter, decimal=decimal, encoding=encoding)
    assert_frame_equal(read_table(folder / "t.csv", decimal=decimal), table, check_exact=True)


@QUICK
@given(
    cents=st.integers(-(10**14), 10**14),
    marks=st.sampled_from([",.", ".,", " ,", "'."]),
    dress=st.sampled_from(["{}", "${}", "{} €", "{}%"]),
)
def test_a_formatted_number_comes_back(cents, marks, dress):
    cell = dress.format(f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks)))
    assert parse_number(cell).value() == cents / 100


@settings(QUICK, max_examples=200)
@given(suffix=st.sampled_from(sorted(WRITERS)), seed=st.integers(0, 2**32))
def test_a_damaged_file_gives_a_table_or_a_reason(folder, suffix, seed):
    path = folder / f"damaged.{suffix}"
    path.write_bytes(damage((folder / f"sound.{suffix}").read_bytes(), Random(seed)))
    with suppress(UnusableTable):
        frame = read_table(path, max_rows=8)
        assert 1 <= len(frame) <= 8
        assert frame.columns.is_unique
