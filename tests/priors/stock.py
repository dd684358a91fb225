"""Tables from untouched tabicl, with the target last. Also used by a benchmark."""

import numpy as np
from tabicl.prior import PriorDataset
from tabicl.prior._prior_config import DEFAULT_FIXED_HP
from tabicl.prior.graph_lib._config import PriorConfig

from tabgap.seeds import rng_for, seed_globals


def stock_v1(seed, rows, is_causal, **settings):
    fixed = DEFAULT_FIXED_HP | {"is_causal": is_causal}
    return _table(seed, rows, prior_type="mix_scm", scm_fixed_hp=fixed, **settings)


def stock_v2(seed, rows, **settings):
    config = PriorConfig(filter_unpredictable_graphs=True, filter_unpredictable_datasets=True)
    return _table(seed, rows, prior_type="graph_scm", config=config, **settings)


def _table(seed, rows, **settings):
    seed_globals(rng_for(seed))
    dataset = PriorDataset(batch_size=1, max_seq_len=rows, n_jobs=1, **settings)
    features, target, width, *_ = (part[0] for part in dataset.get_batch())
    return np.column_stack([features[:, :width], target]).astype(float)
