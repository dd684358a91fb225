import pytest

from tabgap.corpora.build import to_record
from tabgap.corpora.corpus import Corpus
from tabgap.corpora.rdatasets import Rdatasets
from tabgap.features.sets import FEATURE_SETS
from tabgap.fitting.fit import fit_prior
from tabgap.fitting.settings import FitSettings
from tabgap.fitting.splits import split_by_source
from tabgap.gap.settings import ComparisonSettings
from tabgap.tables.source import Request, parse_source


def build(name, source, entries):
    records = (to_record(source, 64, entry) for entry in entries)
    return Corpus.of_records(name, records, families=not source.is_synthetic)


@pytest.fixture(scope="session")
def real():
    """A quarter of rdatasets."""
    source = Rdatasets(source="rdatasets")
    return build("real", source, source.entries(Request("", 0))[::4])


@pytest.fixture(scope="session")
def forest():
    return parse_source({"source": "forest"})


@pytest.fixture(scope="session")
def base(forest):
    return build("base", forest, forest.entries(Request("base", 100)))


@pytest.fixture(scope="session")
def parts(real):
    return split_by_source(real.index, "real", FitSettings(), 0)


@pytest.fixture(scope="session")
def saved(real, parts, forest, tmp_path_factory):
    """A prior fitted over `forest`. The corpus fails if the fit opens a table of the test part."""
    guarded = real.only(parts.index[parts != "test"])
    model, _ = fit_prior(
        guarded, parts, forest, [40], FEATURE_SETS["full"], ComparisonSettings(), 64, 0
    )
    path = tmp_path_factory.mktemp("fitted") / "prior.json"
    model.save(path)
    return path
