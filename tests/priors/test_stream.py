import os
import pickle
import subprocess
import sys
from itertools import islice

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from tabgap.errors import TabgapError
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
def own(tmp_path_factory):
    (file := tmp_path_factory.mktemp("priors") / "own.py").write_text(OWN_PRIORS)
    return file


def forest(**settings):
    return PriorStream("forest", 2, base_rows=50, **SMALL | settings)


def features(batches, count=3):
    return torch.stack([batch[0] for batch in islice(batches, count)])


def distinct_tables(*stacks):
    return len(torch.cat(stacks).flatten(0, -3).unique(dim=0))


def test_each_rank_of_a_process_group_gets_its_own_tables(own):
    (script := own.with_name("one_rank.py")).write_text(ONE_RANK)
    env = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    ranks = [subprocess.Popen([sys.executable, script, own.parent, n], env=env) for n in "01"]
    try:
        assert [rank.wait(timeout=200) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()
    first, second = (torch.load(own.with_name(f"{rank}.pt")) for rank in "01")
    assert distinct_tables(first[0], second[0]) == 4
    assert all(torch.equal(each, side[0]) for side in (first, second) for each in side[1:])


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


def test_a_stream_that_has_drawn_can_be_sent_to_another_process(own):
    stream = PriorStream(f"{own}:classes", 2, **SMALL)
    drawn = features(stream)
    assert torch.equal(features(pickle.loads(pickle.dumps(stream))), drawn)


def test_a_prior_keeps_its_own_seed_and_parameters():
    first, second = (Forest(source="forest", seed=n, params={"base_rows": 50}) for n in (0, 1))
    assert torch.equal(features(PriorStream(first, 2, **SMALL)), features(forest()))
    assert distinct_tables(features(PriorStream(second, 2, **SMALL)), features(forest())) == 12


@pytest.mark.parametrize("prior", ["forest", "tabicl_v2", "{own}:continuous"])
def test_continuous_targets_are_standardised(prior, own):
    _, targets, *_ = PriorStream(prior.format(own=own), 3, regression=True, **SMALL).batch(0)
    assert np.median([len(target.unique()) for target in targets]) > 20
    assert targets.mean(dim=1).abs().max() < 1e-5
    assert targets.std(dim=1, correction=0).tolist() == pytest.approx([1] * 3)


@pytest.mark.parametrize(
    ("name", "regression", "message"),
    [("classes", True, "target holds classes"), ("continuous", False, "ask for regression")],
)
def test_the_wrong_kind_of_target_is_named(own, name, regression, message):
    with pytest.raises(TabgapError, match=message):
        PriorStream(f"{own}:{name}", 2, regression=regression, **SMALL).batch(0)


def test_a_prior_that_yields_batches_streams_too(own):
    drawn = features(PriorStream(f"{own}:batches", 4, **SMALL))
    assert distinct_tables(drawn) == 12
    assert torch.equal(
        features(PriorStream(f"{own}:batches", 4, start_step=1, **SMALL), 2), drawn[1:]
    )
    with pytest.raises(TabgapError, match="same table whatever the seed"):
        iter(PriorStream(f"{own}:always_the_same", 4, **SMALL))


@pytest.mark.parametrize("workers", [0, 2])
def test_each_of_playgrounds_epochs_has_new_batches(workers):
    epochs = forest(start_step=1).for_playground(num_steps=3, workers=workers)
    assert (len(epochs), epochs.num_steps, epochs.max_num_classes) == (3, 3, 10)
    for batch, step in zip([*epochs, *epochs], range(1, 7), strict=True):
        x, y, widths, _, train_sizes = forest().batch(step)
        assert torch.equal(batch["x"], x[:, :, : widths.max()])
        assert torch.equal(batch["y"], y) and torch.equal(batch["target_y"], y)
        assert batch["train_test_split_index"] == batch["single_eval_pos"] == train_sizes[0]


@pytest.mark.parametrize("settings", [{"start_step": -1}, {"rows": 3}, {"train_share": (0, 1)}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(TabgapError, match=next(iter(settings))):
        forest(**settings)


def test_a_function_is_asked_for_every_width_within_the_limit():
    def sample(rng, rows, columns):
        return rng.normal(size=(rows, columns - 1)), np.arange(rows) % 2

    stream = PriorStream(sample, 300, rows=16, max_features=6)
    widths = np.bincount(stream.batch(0)[2].numpy())
    assert not stream.replaced and widths[2:].min() > 40 and len(widths) == 7


def test_a_width_that_a_function_cannot_give_is_not_asked_for_again_and_again():
    def one_too_wide(rng, rows, columns):
        return rng.normal(size=(rows, columns)), np.arange(rows) % 2

    assert PriorStream(one_too_wide, 20, rows=16, max_features=3).batch(0)[2].tolist() == [3] * 20
