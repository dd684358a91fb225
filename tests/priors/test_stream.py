import os
import pickle
import random
import subprocess
import sys
from dataclasses import asdict
from itertools import islice

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import tabgap
from tabgap.errors import TabgapError, UnusableTable
from tabgap.priors.forest import Forest
from tabgap.priors.stream import PriorStream

SMALL = {"rows": 40, "max_features": 6}
OWN_PRIORS = """
import numpy as np

def continuous(rng, rows, columns):
    return 50 + 9 * rng.normal(size=(rows, 4))

def classes(rng, rows, columns):
    return rng.normal(size=(rows, 3)), rng.integers(3, size=rows)

def batches():
    while True:
        yield np.random.randn(3, 50, 4), np.random.randint(2, size=(3, 50))

def always_the_same():
    rng = np.random.default_rng(0)
    while True:
        yield rng.normal(size=(3, 50, 4)), rng.integers(2, size=(3, 50))
"""
ONE_RANK = """
import sys, torch
from torch.utils.data import DataLoader
from tabgap.priors.stream import PriorStream

if __name__ == "__main__":
    folder, rank = sys.argv[1], int(sys.argv[2])
    stream = PriorStream(f"{folder}/own.py:classes", 2, rows=40)  # before the group is there
    group = {"init_method": f"file://{folder}/store", "rank": rank, "world_size": 2}
    torch.distributed.init_process_group("gloo", **group)
    loaders = [stream] + [
        DataLoader(stream, batch_size=None, num_workers=1, multiprocessing_context=method)
        for method in ["fork", "spawn"][: 1 + rank]
    ]
    torch.save([next(iter(loader))[0] for loader in loaders], f"{folder}/{rank}.pt")
    torch.distributed.destroy_process_group()
"""


@pytest.fixture(scope="module")
def mine(tmp_path_factory):
    file = tmp_path_factory.mktemp("priors") / "own.py"
    file.write_text(OWN_PRIORS)
    return file


def forest(**settings):
    return PriorStream("forest", 2, base_rows=50, **SMALL | settings)


def features(batches, count=3):
    return torch.stack([batch[0] for batch in islice(batches, count)])


def distinct_tables(*stacks):
    return len(torch.cat(stacks).flatten(0, -3).unique(dim=0))


@pytest.mark.slow
def test_each_rank_of_a_process_group_gets_its_own_tables(mine):
    script = mine.with_name("one_rank.py")
    script.write_text(ONE_RANK)
    env = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    ranks = [subprocess.Popen([sys.executable, script, mine.parent, n], env=env) for n in "01"]
    try:
        assert [rank.wait(timeout=200) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()
    first, second = (torch.load(mine.with_name(f"{rank}.pt")) for rank in "01")
    assert distinct_tables(first[0], second[0]) == 4
    assert all(torch.equal(batch, side[0]) for side in (first, second) for batch in side[1:])


def test_torchruns_variables_give_the_rank_and_rank_0_is_the_single_run(monkeypatch):
    alone = features(forest())
    by_rank = []
    for rank in "012":
        monkeypatch.setenv("RANK", rank), monkeypatch.setenv("WORLD_SIZE", "3")
        monkeypatch.setenv("LOCAL_RANK", "0")  # one process on each of three nodes
        by_rank.append(features(forest()))
    assert torch.equal(by_rank[0], alone)
    monkeypatch.delenv("RANK")
    assert distinct_tables(*by_rank, features(forest(seed=1))) == 4 * 6


@pytest.mark.parametrize("workers", [0, 2])
def test_a_resumed_stream_goes_on_where_the_first_would_have(workers):
    resumed = DataLoader(forest(start_step=3), batch_size=None, num_workers=workers)
    assert torch.equal(features(resumed), features(forest(), 6)[3:])


def test_a_stream_that_has_drawn_can_be_sent_to_another_process(mine):
    stream = PriorStream(f"{mine}:classes", 2, **SMALL)
    drawn = features(stream)
    assert torch.equal(features(pickle.loads(pickle.dumps(stream))), drawn)


def test_a_prior_keeps_its_own_seed_and_parameters():
    first, second = (Forest(source="forest", seed=n, params={"base_rows": 50}) for n in (0, 1))
    assert torch.equal(features(PriorStream(first, 2, **SMALL)), features(forest()))
    assert distinct_tables(features(PriorStream(second, 2, **SMALL)), features(forest())) == 12


@pytest.mark.parametrize("prior", ["forest", "tabicl_v2", "{mine}:continuous"])
def test_continuous_targets_are_standardised(prior, mine):
    _, targets, *_ = PriorStream(prior.format(mine=mine), 3, regression=True, **SMALL).batch(0)
    assert np.median([len(target.unique()) for target in targets]) > 20
    assert targets.mean(dim=1).abs().max() < 1e-5
    assert targets.std(dim=1, correction=0).tolist() == pytest.approx([1] * 3)


@pytest.mark.parametrize(
    ("name", "regression", "message"),
    [("classes", True, "target holds classes"), ("continuous", False, "ask for regression")],
)
def test_the_wrong_kind_of_target_is_named(mine, name, regression, message):
    with pytest.raises(TabgapError, match=message):
        PriorStream(f"{mine}:{name}", 2, regression=regression, **SMALL).batch(0)


def test_a_prior_that_yields_batches_streams_too(mine):
    drawn = features(PriorStream(f"{mine}:batches", 4, **SMALL))
    assert distinct_tables(drawn) == 12
    assert torch.equal(
        features(PriorStream(f"{mine}:batches", 4, start_step=1, **SMALL), 2), drawn[1:]
    )
    with pytest.raises(TabgapError, match="same table whatever the seed"):
        PriorStream(f"{mine}:always_the_same", 4, **SMALL).batch(0)


@pytest.mark.parametrize("workers", [0, 2])
def test_each_of_playgrounds_epochs_has_new_batches(workers):
    epochs = forest(start_step=1).for_playground(num_steps=3, workers=workers)
    assert (len(epochs), epochs.num_steps, epochs.max_num_classes) == (3, 3, 10)
    for batch, step in zip([*epochs, *epochs], range(1, 7), strict=True):
        x, y, widths, _, train_sizes = forest().batch(step)
        assert torch.equal(batch["x"], x[:, :, : widths.max()])
        assert torch.equal(batch["y"], y) and torch.equal(batch["target_y"], y)
        assert batch["train_test_split_index"] == batch["single_eval_pos"] == train_sizes[0]


@pytest.mark.parametrize("workers", [0, 2])
def test_playgrounds_trainer_gets_batches_of_the_size_that_it_asks_for(mine, workers):
    name = f"{mine}:classes"  # a name, which each worker has to load
    prior = PriorStream(name, **SMALL).for_playground(workers=workers)
    assert prior.config.problem == "classification" and asdict(prior.config)["rows"] == 40
    for step, size in enumerate([6, 6, 3]):
        x_train, y_train, x_test, y_test = prior.batch(size)
        x, y, d, _, known = PriorStream(name, size, micro_batch_size=size, **SMALL).batch(step)
        assert torch.equal(torch.cat([x_train, x_test], dim=1), x[:, :, : d.max()])
        assert torch.equal(y_train, y[:, : known[0]]) and torch.equal(y_test, y[:, known[0] :])


def test_playground_gets_no_padding_and_no_batch_that_it_would_skip():
    prior = PriorStream("tabgap_v1", rows=256, max_features=30, missing=1).for_playground()
    batches = [torch.cat(prior.batch(8)[::2], dim=1) for _ in range(4)]
    assert all(x.isfinite().all() and x.any(dim=1).float().mean() > 0.93 for x in batches)
    with pytest.raises(TabgapError, match="skips every batch that has a missing cell"):
        forest(keep_missing=True).for_playground()


@pytest.mark.parametrize("name", ["{mine}:classes", "{mine}:batches", "mixture"])
def test_a_prior_that_is_named_loads_in_a_loaders_workers(mine, name):
    def stream():
        is_mixed = name == "mixture"
        prior = (
            tabgap.mixture(["forest", f"{mine}:classes"]) if is_mixed else name.format(mine=mine)
        )
        return PriorStream(prior, 2, **SMALL)

    loader = DataLoader(stream(), batch_size=None, num_workers=2)
    assert torch.equal(features(loader), features(stream()))


@pytest.mark.parametrize("name", ["classes", "batches"])
def test_the_callers_generators_are_untouched(mine, name):
    def after(work):
        random.seed(1), np.random.seed(1), torch.manual_seed(1)
        work(PriorStream(f"{mine}:{name}", 2, **SMALL))
        return random.random(), np.random.rand(), torch.rand(1)

    untouched = after(lambda stream: None)
    assert after(features) == after(lambda stream: stream.for_playground().batch(2)) == untouched


@pytest.mark.parametrize("workers", [0, 2])
def test_replaced_draws_are_told_once_even_from_workers(workers, capfd):
    def fussy(rng, rows, columns):
        if rng.random() < 0.5:
            raise UnusableTable(f"graph {rng.integers(1000)} has no edges")
        return rng.normal(size=(rows, 3)), np.arange(rows) % 2

    features(DataLoader(PriorStream(fussy, 8, **SMALL), batch_size=None, num_workers=workers), 4)
    (line,) = [line for line in capfd.readouterr().err.splitlines() if "replaced" in line]
    assert ":fussy: replaced" in line and "has no edges" in line


def test_each_batch_takes_its_length_from_a_range(mine):
    stream = PriorStream(f"{mine}:classes", 2, rows=(32, 512))
    lengths = []
    for x, y, _, seq_lens, train_sizes in islice(stream, 60):
        assert seq_lens.tolist() == [x.shape[1], y.shape[1]] and x[:, -1].any()
        assert 0.3 - 1 / 32 < train_sizes[0] / seq_lens[0] <= 0.9
        lengths.append(x.shape[1])
    assert 32 <= min(lengths) < 45 and 90 < np.median(lengths) < 180 and 400 < max(lengths) <= 512


@pytest.mark.parametrize(
    "settings",
    [{"start_step": -1}, {"train_share": (0, 1)}, {"train_share": 0.5}, {"micro_batch_size": 0}]
    + [{"rows": rows} for rows in (3, (64, 32), (2, 64), (8, 16, 32), 64.5, "64")],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(TabgapError, match=next(iter(settings))):
        forest(**settings)


def test_a_function_is_asked_for_every_width_within_the_limit():
    def sample(rng, rows, columns):
        return rng.normal(size=(rows, columns - 1)), np.arange(rows) % 2

    stream = PriorStream(sample, 300, micro_batch_size=1, rows=16, max_features=6)
    widths = np.bincount(stream.batch(0)[2].numpy())
    assert not stream.replaced and widths[2:].min() > 40 and len(widths) == 7


def test_a_width_that_a_function_cannot_give_is_not_asked_for_again_and_again():
    def one_too_wide(rng, rows, columns):
        return rng.normal(size=(rows, columns)), np.arange(rows) % 2

    assert PriorStream(one_too_wide, 20, rows=16, max_features=3).batch(0)[2].tolist() == [3] * 20
