import pytest

from tabgap import stored
from tabgap.corpora.build import index_corpus, to_record
from tabgap.corpora.corpus import Corpus
from tabgap.corpora.rdatasets import Rdatasets
from tabgap.fitting.fit import fit_prior
from tabgap.fitting.settings import FitSettings
from tabgap.fitting.sides import Protocol
from tabgap.fitting.splits import split_by_source
from tabgap.tables.shards import list_shard, write_shard
from tabgap.tables.source import Request, parse_source


def build(folder, source, entries):
    shard = folder / "shard-0.parquet"
    write_shard((to_record(source, folder.name, 64, each) for each in entries), shard)
    index = index_corpus(folder.name, [list_shard(shard)], 64)
    stored.write_frame(index, folder / "index.parquet")
    return Corpus(folder / "index.parquet")


@pytest.fixture(scope="session")
def real(tmp_path_factory):
    """A quarter of rdatasets."""
    source = Rdatasets(source="rdatasets")
    return build(tmp_path_factory.mktemp("real"), source, source.entries(Request("", 0))[::4])


@pytest.fixture(scope="session")
def forest():
    return parse_source({"source": "forest"})


@pytest.fixture(scope="session")
def base(forest, tmp_path_factory):
    return build(tmp_path_factory.mktemp("base"), forest, forest.entries(Request("base", 100)))


@pytest.fixture(scope="session")
def parts(real):
    return split_by_source(real.index, "real", FitSettings(), 0)


@pytest.fixture(scope="session")
def saved(real, parts, forest, tmp_path_factory):
    """A prior fitted over `forest`. The corpus fails if the fit opens a table of the test part."""
    guarded = Corpus(real.folder / "index.parquet")
    guarded.index = guarded.index[parts != "test"]
    model, _ = fit_prior(guarded, parts, forest, [40], Protocol(), 0)
    model.save(path := tmp_path_factory.mktemp("fitted") / "prior.json")
    return path
