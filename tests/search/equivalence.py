"""Is the shared route the same experiment as stock sampling? Also used by a benchmark."""

import numpy as np
import pandas as pd
from scipy.stats import fisher_exact, ks_2samp

import tabgap
from tabgap.priors.prior import Sharing
from tabgap.priors.tabicl.sources import TabiclV1
from tabgap.seeds import seed_for

PRIOR = TabiclV1(source="tabicl_v1")
LEAST_P = 0.001


def shared_route(changes, shapes):
    return _tables(PRIOR.sharing(), changes, shapes, "shared")


def stock_route(changes, shapes):
    return _tables(Sharing(PRIOR), changes, shapes, "stock")


def _tables(sharing, changes, shapes, route):
    tables = {}
    for position, shape in enumerate(shapes):
        slot = seed_for(route, position)
        ((group, variant),) = sharing.recipes([sharing.effective(changes)], slot)
        (tables[position],) = sharing.draw(group, [variant], shape, slot)
    return {position: table for position, table in tables.items() if not isinstance(table, str)}


def _labels(tables):
    counts = [table.target.value_counts() for table in tables.values()]
    return pd.DataFrame(
        {"classes": len(each), "majority": each.max() / each.sum(), "lone": each.min() == 1}
        for each in counts
    )


def check(shared, stock, rounds=10, tolerance=0.07):
    """The discriminator's AUC, a p value for each statistic of the labels, and the verdict."""
    a, b = (np.vstack([tabgap.featurize(t) for t in side.values()]) for side in (shared, stock))
    auc = tabgap.discriminate(a, b, rounds, families_a=list(shared), families_b=list(stock)).auc
    first, second = _labels(shared), _labels(stock)
    lone = [[side.lone.sum(), (~side.lone).sum()] for side in (first, second)]
    p = {
        "p_classes": ks_2samp(first.classes, second.classes, method="asymp").pvalue,
        "p_majority": ks_2samp(first.majority, second.majority, method="asymp").pvalue,
        "p_lone": fisher_exact(lone).pvalue,
    }
    return {"auc": auc, **p, "same": abs(auc - 0.5) <= tolerance and min(p.values()) > LEAST_P}


def accept_every_cut(labels, train_size):
    """Stands in for `labels_can_be_split`, to cut labels without the redraw."""
    return True
