"""Drawing one table from the `tabicl` package. The prior's private names appear only here."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import count
from typing import Any
from unittest.mock import patch

import joblib
import numpy as np
import pandas as pd
import sklearn
import torch
from cachetools import LRUCache, cached
from scipy.stats import truncnorm
from tabicl.prior import PriorDataset, _dataset, _hp_sampling, _reg2cls, _tree_scm
from tabicl.prior._activations import RandomFunctionActivation
from tabicl.prior._mlp_scm import MLPSCM
from tabicl.prior._prior_config import DEFAULT_FIXED_HP, DEFAULT_SAMPLED_HP
from tabicl.prior.graph_lib import _dataset as _graph_dataset
from tabicl.prior.graph_lib._config import PriorConfig
from threadpoolctl import ThreadpoolController
from xgboost import XGBRegressor

from tabgap.errors import UnusableTable
from tabgap.priors.prior import as_frame
from tabgap.priors.tabicl.params import GAVE_UP, V2_ATTEMPTS, TabiclParams, V1Params, V2Params

_FIXED = (
    "cat_prob",
    "multiclass_ordered_prob",
    "balanced",
    "tree_model",
    "tree_depth_lambda",
    "tree_n_estimators_lambda",
)
_thread_pools = cache(ThreadpoolController)
_random_function = RandomFunctionActivation.forward
_tree_layer = _tree_scm.TreeLayer.forward


@cache
def _hyperparameter_sampler() -> _hp_sampling.HpSamplerList:
    return _hp_sampling.HpSamplerList(DEFAULT_SAMPLED_HP, device="cpu")


def _one_thread_xgboost(**settings: Any) -> XGBRegressor:
    return XGBRegressor(**settings | {"n_jobs": 1})


def _random_function_in_blocks(layer: RandomFunctionActivation, x: torch.Tensor) -> torch.Tensor:
    """Whole, it takes 256 times its input's memory: gigabytes for a wide table."""
    layer.stdscaler(x)  # keeps the mean and SD of its first input
    output, step = torch.empty_like(x), 1 + 384 // x.shape[1]
    for start in range(0, len(x), step):
        output[start : start + step] = _random_function(layer, x[start : start + step])
    return output


def _truncated_normal(mean: float, sd: float) -> Callable[[], float]:
    """tabicl's draw, without building a distribution object for it."""
    return lambda: truncnorm.rvs(-mean / sd, (1_000_000 - mean) / sd, loc=mean, scale=sd)


@contextmanager
def single_threaded() -> Iterator[None]:
    """One core, little memory and no repeated set-up. No drawn value changes."""
    with (
        # The tree models ask for every core, and joblib's workers would not be seeded.
        joblib.parallel_config(backend="sequential"),
        sklearn.config_context(skip_parameter_validation=True),
        patch.object(_tree_scm, "XGBRegressor", _one_thread_xgboost),
        # For each batch, tabicl looks up every loaded library, which outlasts a small draw.
        patch.object(_dataset.threadpoolctl, "threadpool_limits", _thread_pools().limit),
        patch.object(RandomFunctionActivation, "forward", _random_function_in_blocks),
        patch.object(_hp_sampling, "trunc_norm_sampler", _truncated_normal),
    ):
        yield


def _dataset_of_one(
    params: TabiclParams, rows: int, columns: int | None, **settings: Any
) -> PriorDataset:
    features = None if columns is None else max(columns - 1, 1)
    return PriorDataset(
        batch_size=1,
        batch_size_per_gp=1,
        min_features=features or params.min_features,
        max_features=features or params.max_features,
        max_classes=params.max_classes,
        max_seq_len=rows,
        n_jobs=1,
        **settings,
    )


def v1_dataset(params: V1Params, rows: int, columns: int | None, is_causal: bool) -> PriorDataset:
    """A stock `PriorDataset` that yields one table a batch."""
    fixed = DEFAULT_FIXED_HP | {name: getattr(params, name) for name in _FIXED}
    fixed |= {"mix_probs": (params.mix_prob_mlp, 1 - params.mix_prob_mlp), "is_causal": is_causal}
    dataset = _dataset_of_one(
        params,
        rows,
        columns,
        prior_type=params.prior_type,
        replay_small=params.replay_small,
        scm_fixed_hp=fixed,
    )
    # The same sampler that tabicl would build again for each table.
    dataset.prior.hp_sampling = _hyperparameter_sampler().sample
    return dataset


def draw_v1(
    params: V1Params, rng: np.random.Generator, rows: int, columns: int | None
) -> pd.DataFrame:
    # tabicl 2.2.0 fixes is_causal to False. The releases that trained v1 drew it.
    return _next_table(v1_dataset(params, rows, columns, rng.random() < params.causal_prob))


def draw_v2(
    params: V2Params, rng: np.random.Generator, rows: int, columns: int | None
) -> pd.DataFrame:
    config = PriorConfig(**params.model_dump(exclude=set(TabiclParams.model_fields)))
    dataset = _dataset_of_one(params, rows, columns, prior_type="graph_scm", config=config)
    # tabicl draws in the order of a set of names, which changes from one process to the next.
    with (
        patch.object(_graph_dataset, "set", dict.fromkeys, create=True),
        patch.object(_dataset, "GraphSCM", _with_attempts_limited(_dataset.GraphSCM)),
    ):
        return _next_table(dataset)


def _with_attempts_limited(model: Callable[..., Any]) -> Callable[..., Any]:
    """tabicl redraws a v2 table until it is valid, even where no table can be."""
    attempts = count(1)

    def build(**settings: Any) -> Any:
        rows, train_size = settings["seq_len"], settings["train_size"]
        if min(train_size, rows - train_size) < 2:
            raise UnusableTable(f"tabicl split {rows} rows so that one side has under 2")
        if next(attempts) > V2_ATTEMPTS:
            raise UnusableTable(f"{V2_ATTEMPTS} draws in a row failed tabicl's checks")
        return model(**settings)

    return build


def _next_table(dataset: PriorDataset) -> pd.DataFrame:
    with single_threaded():
        features, target, width, _, train_size = (part[0] for part in dataset.get_batch())
    # After 100 failed draws, tabicl returns the last one as if it were valid.
    if not width or not _is_valid_split(features, target, int(train_size)):
        raise UnusableTable(GAVE_UP)
    return as_frame(features[:, :width].numpy(), target.numpy())


def _is_valid_split(features: torch.Tensor, target: torch.Tensor, train_size: int) -> bool:
    return _dataset.Prior.cls_sanity_check(features[None], target[None], train_size, n_attempts=0)


# The steps of tabicl's `generate_dataset`, one at a time, for `tabicl_sharing`. Each draws from
# the global generators.


def sample_hyperparameters(rows: int, columns: int | None) -> dict[str, Any]:
    """What `PriorDataset` draws once for a table, and keeps through its redraws."""
    dataset = v1_dataset(V1Params(), rows, columns, is_causal=False)
    with patch.object(dataset.prior, "generate_dataset", return_value=torch.zeros(3)) as generate:
        dataset.get_batch()
    return generate.call_args.args[0]


@torch.no_grad()
def run_causal_model(hyperparameters: dict[str, Any]) -> tuple[torch.Tensor, torch.Tensor]:
    """Raw features and target."""
    model = MLPSCM if hyperparameters["prior_type"] == "mlp_scm" else _tree_scm.TreeSCM
    with patch.object(_tree_scm.TreeLayer, "forward", _remembered_tree_layer):
        return model(**hyperparameters)()


def _remembered_tree_layer(layer: _tree_scm.TreeLayer, x: torch.Tensor) -> torch.Tensor:
    """Depths and tree counts are small integers, so different rates often give one layer."""
    own_seed, next_seed = np.random.randint(2**32, size=(2, 2)).tolist()
    output = _seeded_tree_layer(layer, x, tuple(own_seed))
    np.random.seed(next_seed)
    return output.clone()


def _layer_key(layer: _tree_scm.TreeLayer, x: torch.Tensor, seed: tuple) -> tuple:
    model = getattr(layer.model, "estimator", layer.model)
    size = model.max_depth, getattr(model, "n_estimators", 1), layer.out_dim
    return type(model), size, seed, hash(x.numpy().tobytes())


@cached(LRUCache(300 << 20, getsizeof=lambda output: output.nbytes + 1000), key=_layer_key)
def _seeded_tree_layer(layer: _tree_scm.TreeLayer, x: torch.Tensor, seed: tuple) -> torch.Tensor:
    np.random.seed(seed)
    return _tree_layer(layer, x)


def scale_target(target: torch.Tensor) -> torch.Tensor:
    return _reg2cls.standard_scaling(_reg2cls.outlier_removing(target[:, None], 4))[:, 0]


def cut_labels(hyperparameters: dict[str, Any], scaled_target: torch.Tensor) -> torch.Tensor:
    assign = _reg2cls.Reg2Cls(hyperparameters).class_assigner
    return _reg2cls.permute_classes(assign(scaled_target)).float()


def labels_can_be_split(labels: torch.Tensor, train_size: int) -> bool:
    """Whether one of tabicl's shuffles leaves every class on both sides of the split."""
    if torch.unique(labels, return_counts=True)[1].min() < 2:
        return False  # no shuffle can help
    no_features = torch.empty(1, len(labels), 0)
    return _dataset.Prior.cls_sanity_check(no_features, labels.clone()[None], train_size)


def finish_features(hyperparameters: dict[str, Any], features: torch.Tensor) -> np.ndarray:
    """Some columns cut into categories, all scaled, and constant ones dropped."""
    steps = _reg2cls.Reg2Cls(hyperparameters)
    finished = steps._process_features(steps._num2cat(features.clone())).numpy()
    return finished[:, (finished != finished[0]).any(axis=0)]
