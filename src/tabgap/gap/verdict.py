"""A comparison's numbers in words."""

from collections.abc import Mapping
from typing import Any

from tabgap.gap.results import REPLAYS, replay_notice

CAVEAT = "The features describe what kind of table it is, and cannot see drift in values."
WIDE = 0.25
"""An AUC interval wider than this says little."""

_OPENINGS = {
    "inconclusive": "cannot be judged (inconclusive)",
    "below chance": "cannot be judged (an AUC below chance means that their tables are related in "
    "a way that was not found, as draws from one seed are)",
}

Row = Mapping[str, Any]


def grade(row: Row) -> str:
    """What the interval of an AUC supports."""
    low, high = row["auc_low"], row["auc_high"]
    if row.get("copied", 0) > REPLAYS:
        return "copies"
    if high < 0.5:
        return "below chance"
    if low >= 0.9:
        return "easy to tell apart"
    if high - low > WIDE:
        return "inconclusive"
    return "distinguishable" if low > 0.5 else "not told apart"


def with_interval(row: Row, name: str, digits: int = 2) -> str:
    """A value and its 95% interval.

    >>> with_interval({"auc": 0.9, "auc_low": 0.85, "auc_high": 0.95}, "auc")
    '0.90 [0.85, 0.95]'
    """
    value, low, high = (f"{row[name + end]:.{digits}f}" for end in ("", "_low", "_high"))
    return f"{value} [{low}, {high}]"


def verdict(row: Row, yardstick: Row | None) -> str:
    """One sentence on a pair, beside the self-comparison of its B if there is one."""
    a, b, graded = row["a"], row["b"], grade(row)
    if graded == "copies":
        return (
            f"{a} replays {b}: {replay_notice(a, b, row['copied'])}. Its figures say nothing of "
            "how close a prior is."
        )
    opening = _OPENINGS.get(graded, f"are {graded}")
    beside = (
        f"against itself, {b} scores AUC {yardstick['auc']:.2f} and reach "
        f"{yardstick['reach']:.2f} at n = {yardstick['n']:,}"
        if yardstick
        else f"{b} is too small to set against itself"
    )
    return (
        f"{a} and {b} {opening} at n = {row['n']:,}: AUC {with_interval(row, 'auc', 3)}, "
        f"and {a} reaches {with_interval(row, 'reach')} of {b}, with recall {row['recall']:.2f} "
        f"and precision {row['precision']:.2f}; {beside}."
    )


def paired_verdict(auc: Row, reach: Row) -> str:
    """One sentence on two priors, from their rows of the table of differences."""
    first, second = auc["first"], auc["second"]
    named = {auc["closer"], reach["closer"]} & {first, second}
    if len(named) == 2:
        finding = f"AUC and reach disagree on whether {first} or {second} is closer to"
    elif named:
        closer, farther = (first, second) if first in named else (second, first)
        finding = f"{closer} is closer than {farther} to"
    else:
        finding = f"No difference is detected between {first} and {second} against"
    return (
        f"{finding} {auc['against']} under {auc['feature_set']} features at n = {auc['n']:,}: "
        f"from {first} to {second}, AUC changes by "
        f"{with_interval(auc, 'difference', 3)} and reach by {with_interval(reach, 'difference')}."
    )
