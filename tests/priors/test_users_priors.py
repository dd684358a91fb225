import random
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
import torch
from tabicl.prior import PriorDataset
from tabicl.prior._genload import SavePriorDataset
from typer.testing import CliRunner

import tabgap
from tabgap.cli import app
from tabgap.corpora.build import load_records
from tabgap.errors import TabgapError
from tabgap.priors import python
from tabgap.priors.saved import unbatch
from tabgap.seeds import rng_for, seed_globals
from tabgap.tables.source import Request, parse_source

pytestmark = pytest.mark.usefixtures("own_folder")


def prior(code, **entry):
    Path("mine.py").write_text(code)
    return parse_source({"source": "python", "function": "mine:sample"} | entry)


def records(source, pool=4):
    return list(load_records(source, "mine", source.entries(Request("mine", pool)), 1))


def test_a_function_gets_its_shape_params_and_seeded_globals():
    code = "import numpy\ndef sample(rng, rows, columns, shift=0):\n"
    prior(code + "    return numpy.random.rand(rows, columns) + shift")
    first, again = (tabgap.sample("mine:sample", 1, rows=9, columns=4, shift=5)[0] for _ in "12")
    assert first.shape == (9, 4) and first.min(axis=None) >= 5
    assert first.equals(again)
    with pytest.raises(TabgapError, match="params.shfit: unknown parameter; did you mean 'shift'"):
        tabgap.sample("mine:sample", 1, shfit=5)


def test_two_versions_with_the_same_file_names_are_told_apart():
    for value, folder in enumerate(["old", "new"]):
        Path(folder).mkdir()
        Path(folder, "level.py").write_text(f"LEVEL = {value}")
        Path(folder, "mine.py").write_text(
            "from level import LEVEL\ndef sample(rng, rows, columns):\n    return [[LEVEL] * 2]"
        )
    tables = [tabgap.sample(f"{folder}/mine.py:sample", 1)[0] for folder in ("old", "new", "old")]
    assert [table.iloc[0, 0] for table in tables] == [0, 1, 0]
    Path("random.py").write_text("def sample(rng, rows, columns): ...")
    with pytest.raises(TabgapError, match="has the name of another module"):
        tabgap.sample("random:sample", 1)


def test_an_exception_keeps_its_own_traceback():
    with pytest.raises(TabgapError, match=r"(?s)mine\.py\", line 2, in sample.*KeyError: 'oops'"):
        records(prior("def sample(rng, rows, columns):\n    return {}['oops']"))


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def smaple(rng, rows, columns): ...", "mine.py has no 'sample'; did you mean 'smaple'"),
        ("def sample(rows, columns): ...", r"is called with \(rng, rows, columns"),
        ("def sample(rng, rows, columns): ...", "returned NoneType"),
        ("def sample(rng, rows, columns): return [[1], [2]], [1]", "different lengths"),
        ("import sys\nsys.exit('no GPU')", r"called sys.exit\('no GPU'\) in .*mine.py, line 2"),
        ("def sample(rng, rows, columns): exit()", r"called sys.exit\(None\)"),
    ],
)
def test_a_newcomers_mistake_gets_a_message_and_no_traceback(code, message):
    with pytest.raises(TabgapError, match=message) as raised:
        records(prior(code))
    assert "Traceback" not in str(raised.value)


@pytest.mark.parametrize(
    ("name", "message"), [("mine.py", "as in mine.py:sample"), ("t.csv", "is one file")]
)
def test_a_users_file_is_not_taken_for_a_damaged_fitted_prior(name, message):
    Path(name).write_text("a,b")
    with pytest.raises(TabgapError, match=message):
        tabgap.sample(name, 1)


def test_check_fails_a_prior_whose_tables_a_run_would_skip():
    prior("def sample(rng, rows, columns): return rng.random((columns, rows))")
    result = CliRunner().invoke(app, ["check", "mine:sample"])
    assert result.exit_code == 1
    assert "which a run skips: 20" in result.output


def test_a_hang_is_told_at_once_and_then_stopped(monkeypatch, capfd):
    monkeypatch.setitem(python._PATIENCE, "one draw", 0.05)
    told = r"mine \(mine:sample\): 3 draws in a row were stopped after 0.5 s.*`timeout`"
    with pytest.raises(TabgapError, match=told):
        records(prior("def sample(rng, rows, columns):\n    while True: pass", timeout=0.5))
    news = capfd.readouterr().err
    assert "mine:sample has spent 0.05 s on one draw, and is in sample() of mine.py" in news
    assert news.count("mine (mine:sample): a draw failed, and is skipped: stopped after") == 1


def test_a_parameter_that_is_given_twice_is_refused():
    result = CliRunner().invoke(app, ["check", "forest", "--param", "a=1", "--param", "a=2"])
    assert str(result.exception) == "--param a is given twice; remove one"


def test_a_prior_may_use_pools_of_threads_and_of_processes():
    code = """
import multiprocessing, signal
from concurrent.futures import ThreadPoolExecutor
THREADS = ThreadPoolExecutor(1)
THREADS.submit(abs, 1).result()
def sample(rng, rows, columns):
    with multiprocessing.Pool(2) as pool:
        assert pool.apply(signal.getsignal, [signal.SIGTERM]) == signal.SIG_DFL
    return THREADS.submit(rng.random, (rows, columns)).result()
"""
    source = prior(code, timeout=20)
    assert source.takes_shapes()
    assert [record.reason for record in records(source, 10)] == [""] * 10


@pytest.mark.parametrize("name", ["forest", "mine:sample"])
def test_the_callers_random_generators_are_untouched(name):
    prior("import numpy\nnumpy.random.seed(0)\nsample = lambda rng, *of: rng.integers(2, size=of)")

    def after(work):
        random.seed(1), np.random.seed(1), torch.manual_seed(1)
        work()
        return random.random(), np.random.rand(), torch.rand(1)

    untouched = after(lambda: None)
    assert after(lambda: tabgap.sample(name, 1, rows=64, columns=3)) == untouched
    assert after(lambda: next(iter(tabgap.PriorStream(name, 1, rows=64)))) == untouched


def test_an_edited_prior_is_imported_again():
    for level in (1, 2):  # files of one size, within one second
        prior(f"def sample(rng, rows, columns): return [[{level}] * 2]")
        assert tabgap.sample("mine:sample", 1)[0].iloc[0, 0] == level


def test_rows_of_padding_go_where_a_batch_gives_no_lengths():
    rng = np.random.default_rng(0)
    features, target = rng.normal(size=(2, 100, 3)), rng.integers(2, size=(2, 100))
    features[0, 70:], target[0, 70:], features[1, 80:], target[1, 80:] = 0, 0, 0, -100
    assert [len(table) for table in unbatch((features, target))] == [70, 80]


SETTINGS = {"batch_size": 4, "batch_size_per_gp": 1, "max_features": 9, "max_seq_len": 90}


@pytest.mark.parametrize(
    "code",
    [
        f"sample = PriorDataset(n_jobs=1, **{SETTINGS})",
        f"def sample():\n    return PriorDataset(n_jobs=1, **{SETTINGS})",
    ],
)
def test_a_prior_dataset_works_as_it_is(code):
    source = prior(f"from tabicl.prior import PriorDataset\n{code}")
    tables = [record.table for record in records(source, pool=6)]
    assert len(tables) == 6
    assert all(table.rows == 90 and table.cells.std(axis=1).min() > 0 for table in tables)
    with pytest.raises(TabgapError, match="cannot be given shapes"):
        tabgap.sample("mine:sample", 1, rows=64)


def batch(**settings):
    seed_globals(rng_for(0))
    return PriorDataset(n_jobs=1, **SETTINGS, **settings).get_batch()


def assert_holds(path, features, target, widths, lengths):
    loaded = records(parse_source({"source": "dump", "path": path}), 20)
    for slot, record in enumerate(loaded[:4]):
        expected = np.column_stack([features[slot][:, : widths[slot]], target[slot]])
        assert np.array_equal(record.table.cells.T, expected[: lengths[slot]])
    return loaded[4:]


@pytest.mark.parametrize("ragged", [False, True])
def test_tabicls_saved_batches_lose_their_padding(ragged):
    parts = batch(seq_len_per_gp=ragged, min_seq_len=70)
    saver = SimpleNamespace(args=SimpleNamespace(seq_len_per_gp=ragged), save_dir=Path())
    SavePriorDataset.save_batch_sparse(saver, 0, *parts)
    Path("batch_000001.pt").write_text("cut short")
    (broken,) = assert_holds(".", *parts[:4])
    assert broken.reason.startswith("not a batch that tabicl saved")
    assert [len(table) for table in unbatch(parts)] == parts[3].tolist()


def test_an_hdf5_dump_loses_padding_that_it_counts_as_real():
    features, target, widths, lengths, _ = batch()
    assert len(set(widths.tolist())) > 1
    with h5py.File("dump.h5", "w") as file:
        file["X"] = np.pad(features, ((0, 0), (0, 30), (0, 5)))
        file["y"] = np.pad(target, ((0, 0), (0, 30)))
        # TFM-Playground stores the width of the batch for each of its tables.
        file["num_features"], file["num_datapoints"] = [widths.max()] * 4, lengths
    assert assert_holds("dump.h5", features, target, widths, lengths) == []
