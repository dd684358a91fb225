import time

import numpy as np
import pandas as pd
import pytest

from tabgap import stored
from tabgap.corpora import uci
from tabgap.corpora.build import family_of, index_corpus, load_records
from tabgap.corpora.corpus import Corpus
from tabgap.errors import TooFewTables
from tabgap.gap.sampling import draw_by_source, draw_self
from tabgap.tables.shards import list_records
from tabgap.tables.source import Entry, Source
from tests.conftest import crash

SOURCE = Source(source="test", timeout=3)


def table(seed, rows=70):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, 3)))


def index_of(frames, sources=lambda n: None):
    entries = [Entry(f"{n:03}", frame.copy, sources(n)) for n, frame in enumerate(frames)]
    return index_corpus("mine", [list_records(load_records(SOURCE, "mine", entries, 64))], 64)


def test_a_prior_is_not_asked_for_thousands_of_columns(tmp_path):
    wide = pd.DataFrame(np.random.default_rng(0).random((64, 3000)))
    stored.write_frame(index_of([wide, *map(table, range(20))]), tmp_path / "index.parquet")
    corpus = Corpus(tmp_path / "index.parquet")
    assert corpus.index["columns"].max() == 3000
    assert corpus.shapes()[:2] == [(64, 2048), (70, 3)]


@pytest.mark.parametrize("names", ["x0 x1 x2", "V1 V2 class", "0 1 2", "feature_1 y"])
def test_numbered_names_make_no_family(names):
    assert family_of(names.split()) is None


@pytest.mark.parametrize("names", ["date PM10", "country 1990 1991", "q1 q2 age sex"])
def test_other_names_make_one_in_any_order(names):
    assert family_of(names.split()) == family_of(names.split()[::-1]) is not None


def test_an_error_a_hang_and_a_crash_each_cost_one_table():
    loads = [lambda: 1 / 0, lambda: time.sleep(600), crash, table(0).copy]
    entries = [Entry(str(n), load) for n, load in enumerate(loads)]
    assert [record.reason for record in load_records(SOURCE, "mine", entries, 64)] == [
        "ZeroDivisionError: division by zero",
        "stopped after 3 s",
        "its process died with exit code 9",
        "",
    ]


def test_too_small_a_corpus_names_the_cause():
    with pytest.raises(TooFewTables, match="1 usable tables of 30.*29 skipped: exact duplicate"):
        index_of([table(0)] * 30)
    with pytest.raises(TooFewTables, match="40 of its 65 tables have fewer than min_rows"):
        index_of([table(n, rows=70 if n < 25 else 50) for n in range(65)])


def test_yardsticks_are_disjoint_in_tables_and_in_sources():
    index = index_of(map(table, range(120)), lambda n: f"package {n % 12}").set_index("table")
    own, by_source = draw_self(index, "mine", 50, 0), draw_by_source(index, "mine", 50, 0)
    assert len(own.a) == len(own.b) == len(by_source.a) == len(by_source.b) == 50
    assert not set(own.a.index) & set(own.b.index)
    assert not set(by_source.a.source) & set(by_source.b.source)


@pytest.mark.parametrize(
    ("name", "shape", "classes", "missing"),
    [
        ("hepatitis", (155, 20), 2, 167),
        ("glass", (214, 10), 6, 0),
        ("vehicle", (846, 19), 4, 0),
        ("pima", (768, 9), 2, 0),
        ("cm1", (498, 22), 2, 0),
    ],
)
def test_uci_tables_are_read_raw_with_the_target_last(name, shape, classes, missing):
    frame = uci.load(name)
    assert (frame.shape, frame.iloc[:, -1].nunique()) == (shape, classes)
    assert frame.isna().sum().sum() == missing
