"""A good prior in one function, with a switch for each of ten defects."""

import numpy as np

MENDS = {
    "even classes": {"uneven_classes"},
    "binary targets only": {"more_classes"},
    "linear targets only": {"rule_targets", "smooth_targets", "drop_linear"},
    "too much noise": {"less_noise", "drop_unlearnable"},
    "no irrelevant columns": {"irrelevant_columns"},
    "no noise": {"more_noise", "drop_easy"},
    "many classes only": {"two_classes"},
    "independent columns": {"correlated_columns", "redundant_columns"},
    "no linear targets": {"linear_targets", "drop_nonlinear"},
    "a broken mechanism": {"drop_mechanism_broken", "drop_unlearnable"},
}
"""The changes that say what is wrong, for each defect."""


def sample(rng, rows, columns, defect="none"):
    width = columns - 1
    features = rng.normal(size=(rows, width))
    if defect != "independent columns":
        causes = rng.normal(size=(rows, 3)) @ rng.normal(size=(3, width))
        features = (features + 2 * rng.random() ** 2 * causes) / 1.5
    is_dense = defect == "no irrelevant columns" or rng.random() < 0.3
    used = features[:, : width if is_dense else rng.integers(1, 6)]
    used = used / used.std(axis=0)

    classes = 2 if rng.random() < 0.5 else int(rng.integers(3, 9))
    classes = {"binary targets only": 2, "many classes only": max(classes, 8)}.get(defect, classes)
    mechanisms = {
        "linear targets only": ["linear"],
        "no linear targets": ["cells", "waves"],
        "a broken mechanism": ["linear", "cells", "waves", "broken", "broken", "broken"],
    }
    mechanism = rng.choice(mechanisms.get(defect, ["linear", "cells", "waves"]))
    signal = _signal(rng, used, mechanism, classes if rng.random() < 0.6 else 1)
    noise = {"too much noise": 3, "no noise": 0}.get(defect, 0.05 * 40 ** rng.random())
    signal = signal / (signal.std() or 1) + (noise + 1e-6) * rng.normal(size=signal.shape)

    shares = np.ones(classes) if defect == "even classes" else rng.dirichlet([1.5] * classes) + 0.03
    target = _classes(signal, shares / shares.sum())
    for column in np.flatnonzero(rng.random(width) < 0.5 * rng.random()):
        features[:, column] = np.digitize(features[:, column], np.sort(rng.normal(size=3)))
    return features, target, {"mechanism": str(mechanism)}


def _signal(rng, used, mechanism, outputs):
    rows, count = used.shape
    if mechanism == "cells":
        centres = used[rng.integers(rows, size=rng.integers(4, 30))]
        used = np.eye(len(centres))[(used @ centres.T - (centres**2).sum(axis=1) / 2).argmax(1)]
    elif mechanism == "waves":
        angles = used @ rng.normal(size=(count, 12)) * rng.uniform(1, 2.5) / np.sqrt(count)
        used = np.sin(angles + rng.uniform(0, 7, 12))
    elif mechanism == "broken":
        used = rng.permutation(used)
    return used @ rng.normal(size=(used.shape[1], outputs))


def _classes(signal, shares):
    """Each class takes its share of the rows that are left, by its own column of the signal."""
    target, left = np.full(len(signal), len(shares) - 1), np.arange(len(signal))
    for label, share in enumerate(shares[:-1]):
        order = left[np.argsort(signal[left, label % signal.shape[1]])]
        taken, left = np.split(order, [round(share * len(signal))])
        target[taken] = label
    return target
