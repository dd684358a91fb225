"""What a batch holds: the examples that `train` learns from, in the form of tabicl's own."""

import numpy as np
import pandas as pd
import pytest
import torch
from tabicl.prior import PriorDataset
from tabicl.prior._genload import LoadPriorDataset
from tabicl.prior._reg2cls import outlier_removing, standard_scaling

from tabgap.errors import TabgapError
from tabgap.priors.export import export
from tabgap.priors.python import as_prior
from tabgap.priors.scaling import scaled
from tabgap.priors.stream import PriorStream
from tabgap.seeds import rng_for, seed_globals


def statistics(batches):
    """As the trainer meets them: micro-batches of 4, each cut to its widest table."""
    widths = torch.cat([batch[2] for batch in batches]).reshape(-1, 4)
    columns = torch.cat(
        [table[:, :d].T for x, _, ds, *_ in batches for table, d in zip(x, ds, strict=True)]
    )
    shares = torch.cat([train_sizes / rows for *_, rows, train_sizes in batches])
    return pd.Series(
        {
            "padding": 1 - widths.sum() / (4 * widths.amax(dim=1).sum()),
            "past_6_sd": (columns.abs().amax(dim=1) > 6).float().mean(),
            "largest_mean": columns.mean(dim=1).abs().quantile(0.9),
            "median_sd": columns.std(dim=1).median(),
            "least_share": shares.min(),
            "mean_share": shares.mean(),
            "most_share": shares.max(),
        }
    ).astype(float)


@pytest.mark.slow
def test_an_export_has_the_statistics_of_tabicls_own_batches(tmp_path):
    seed_globals(rng_for(0))
    recipe = {"prior_type": "graph_scm", "min_train_size": 0.3, "max_train_size": 0.9}
    stock = PriorDataset(batch_size=4, max_seq_len=256, max_features=30, n_jobs=1, **recipe)
    theirs = statistics([stock.get_batch() for _ in range(20)])
    sizes = {"batches": 40, "batch_size": 8, "rows": 256, "max_features": 30}
    export(as_prior("tabgap_v1", {}), tmp_path, "tabicl", version="1", **sizes)
    ours = statistics(list(LoadPriorDataset(tmp_path, batch_size=8, max_batches=40)))

    assert ours.padding <= theirs.padding < 0.15 and ours.past_6_sd <= theirs.past_6_sd < 0.06
    assert max(ours.largest_mean, theirs.largest_mean) < 1e-3
    assert ours.median_sd == pytest.approx(theirs.median_sd, abs=0.01)
    assert ours.mean_share == pytest.approx(theirs.mean_share, abs=0.1)
    assert all(
        0.29 < side.least_share < 0.4 and 0.8 < side.most_share <= 0.9 for side in (ours, theirs)
    )


def test_columns_are_clamped_and_standardised_as_tabicl_does_it():
    rng, rows = rng_for(0), 1024
    tails = [rng.normal(size=rows), rng.standard_cauchy(rows), rng.lognormal(0, 2, rows)]
    flags = [rng.random(rows) < share for share in (0.003, 0.02, 0.08, 0.5)]
    columns = np.array([*tails, *flags, flags[1] * tails[0], rng.poisson(0.2, rows)], np.float32)
    theirs = standard_scaling(outlier_removing(torch.from_numpy(columns.T), threshold=4)).T
    for unit in 1, 1e-12:  # which tabicl's own would mind
        ours = scaled(columns * unit, clamp_outliers=True, keep_missing=False)
        np.testing.assert_allclose(ours, theirs, rtol=2e-3, atol=1e-4)


@pytest.mark.parametrize("clamp_outliers", [True, False])
def test_features_and_a_continuous_target_are_clamped_unless_asked(clamp_outliers):
    def with_an_outlier(rng, rows, columns):
        return np.vstack([rng.normal(size=(rows - 1, 3)), [1e9] * 3])

    settings = {"rows": 400, "regression": True, "clamp_outliers": clamp_outliers}
    x, y, *_ = PriorStream(with_an_outlier, 2, max_features=2, **settings).batch(0)
    largest = torch.cat([x, y[:, :, None]], dim=2).abs().amax(dim=1)
    assert largest.numpy() == pytest.approx(3.93 if clamp_outliers else 399**0.5, abs=0.1)


def test_a_priors_habits_in_columns_signs_and_labels_are_shuffled_away():
    def habitual(rng, rows, columns):
        label = rng.random(rows) < 0.2
        return np.column_stack([label + rng.random(rows) / 10, rng.random((rows, 2))]), label

    x, y, *_ = PriorStream(habitual, 120, rows=100, max_features=3).batch(0)
    is_rare = y != y.mode(dim=1, keepdim=True).values
    signal = (x * is_rare[:, :, None]).sum(dim=1)
    column = signal.abs().argmax(dim=1)
    assert column.bincount().min() > 25
    assert 40 < (signal[range(120), column] > 0).sum() < 80
    assert 40 < (y.mean(dim=1) > 0.5).sum() < 80


def test_missing_cells_are_kept_or_filled_with_the_mean():
    def with_holes(rng, rows, columns):
        is_missing = np.arange(rows) % 4 == 0
        values = np.where(is_missing, np.nan, 50 + rng.normal(size=rows))
        ticked = np.where(is_missing, None, "yes")
        return pd.DataFrame({"row": range(rows), "x": values, "ticked": ticked, "y": is_missing})

    x, y, d, *_ = PriorStream(with_holes, 1, rows=80, keep_missing=True).batch(0)
    is_missing = y[0] != y[0].mode().values
    assert d.tolist() == [2] and (x[0, :, :2].isnan() == is_missing[:, None]).all()
    assert sorted(x[0, ~is_missing, :2].std(dim=0, correction=0)) == pytest.approx([0, 1])

    x, y, d, *_ = PriorStream(with_holes, 1, rows=80).batch(0)
    assert d.tolist() == [1] and torch.equal(x[0, :, 0] == 0, y[0] != y[0].mode().values)
    assert x[0, :, 0].std(correction=0) == pytest.approx(1)


@pytest.mark.parametrize(("keeps_to_its_shape", "most"), [(True, 0), (False, 0.07)])
def test_micro_batches_need_little_padding(keeps_to_its_shape, most):
    def sample(rng, rows, columns):
        width = columns - 1 if keeps_to_its_shape else rng.integers(2, 101)
        return rng.normal(size=(rows, width)), np.arange(rows) % 2

    batch = PriorStream(sample, 64, rows=16).batch(0)
    assert statistics([batch]).padding <= most and len(batch[2].unique()) > 10


def test_a_table_of_more_than_512_columns_is_whole():
    def wide(rng, rows, columns):
        return rng.normal(size=(rows, 1024)), np.arange(rows) % 2

    assert PriorStream(wide, 1, rows=16, max_features=1024).batch(0)[2].tolist() == [1024]


def test_a_prior_that_leaves_some_targets_out_is_asked_for_more_rows():
    def partly_labelled(rng, rows, columns):
        return rng.normal(size=(rows, 2)), np.resize([0, 1, 0, 1, np.nan], rows)

    assert PriorStream(partly_labelled, 2, rows=40).batch(0)[1].unique().tolist() == [0, 1]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("steps", [3, 14])
def test_a_target_that_is_constant_but_for_rounding_is_replaced(dtype, steps):
    def sample(rng, rows, columns, share):
        features = rng.normal(size=(rows, 1))
        if rng.random() < share:
            return features, dtype(7) + np.spacing(dtype(7)) * rng.integers(steps, size=rows)
        return features, 1e9 + 1e-3 * features[:, 0]  # small beside its size, and yet real

    stream = PriorStream(sample, 12, rows=200, max_features=1, regression=True, share=0.5)
    x, y, *_ = stream.batch(0)
    assert stream.replaced and torch.allclose(x[:, :, 0].abs(), y.abs(), atol=1e-2)
    with pytest.raises(TabgapError, match="constant but for rounding|not continuous"):
        PriorStream(sample, 1, rows=200, regression=True, share=1).batch(0)
