"""Finding the benchmark tasks whose table the fit saw, under whatever name."""

import re
from collections.abc import Iterable, Mapping

import numpy as np
from scipy.optimize import linear_sum_assignment

from tabgap.tables.reading.files import FORMATS
from tabgap.tables.table import Table, kept_positions

_DECILES = np.linspace(0.1, 0.9, 9)
_TOLERANCE = 0.04
"""Two samples of one column differ by less than this share of its range, decile by decile."""
_MOST_COLUMNS = 32
_FEW_LEVELS = 10
_SHARE_TOLERANCE = 0.08
"""Two samples of one column differ by less than this in their levels' shares, summed."""
_FILE_SUFFIX = re.compile(f"({'|'.join(map(re.escape, FORMATS))})(\\.\\w+)?$|\\.zip$")


def seen_as(tasks: Mapping[str, Table], seen: Iterable[tuple[str, Table]]) -> dict[str, str]:
    """For each task that may be one of the `seen` tables, the id of the first such table.

    They match if their names do, or if most of the task's columns of numbers have a counterpart
    with the same deciles, or if both are mostly categories with the same shares. Either may be cut
    to other rows, so no digest would tell. It errs toward a match, which costs only a task.
    """
    own = {name: _deciles(task, _MOST_COLUMNS) for name, task in tasks.items()}
    own_shares = {name: _level_shares(task) for name, task in tasks.items()}
    matches: dict[str, list[str]] = {}
    for id, table in seen:
        theirs, shares = _deciles(table, len(table.cells)), _level_shares(table)
        for name, deciles in own.items():
            if (
                _stem(name) == _stem(id)
                or _mostly_among(deciles, theirs)
                or _same_categories(own_shares[name], shares)
            ):
                matches.setdefault(name, []).append(id)
    return {name: min(ids) for name, ids in matches.items()}


def _stem(name: str) -> str:
    return _FILE_SUFFIX.sub("", name.partition(":")[0].rpartition("/")[2].casefold())


def _deciles(table: Table, most: int) -> np.ndarray:
    """Of the columns that have enough values to be told from a code or a scale."""
    columns = table.cells[table.holds_numbers]
    present = (column[~np.isnan(column)] for column in columns[kept_positions(len(columns), most)])
    found = [np.quantile(each, _DECILES) for each in present if len(np.unique(each)) > 5]
    deciles = np.reshape(found, (-1, len(_DECILES)))
    return deciles[deciles[:, -1] > deciles[:, 0]]


def _mostly_among(own: np.ndarray, theirs: np.ndarray) -> bool:
    needed = max(len(own) / 2, 2)
    if min(len(own), len(theirs)) < needed:
        return False
    alike = np.abs(own[:, None] - theirs).mean(axis=2) <= _TOLERANCE * np.ptp(own, axis=1)[:, None]
    return min(alike.any(axis=0).sum(), alike.any(axis=1).sum()) >= needed


def _level_shares(table: Table) -> np.ndarray:
    """For each column of few levels, their shares from the commonest down. Empty for a table
    that has under 4 such columns, or mostly others."""
    counts = [np.unique(column[~np.isnan(column)], return_counts=True)[1] for column in table.cells]
    few = [np.sort(each)[::-1] / each.sum() for each in counts if len(each) <= _FEW_LEVELS]
    if len(few) < max(len(counts) / 2, 4):
        return np.empty((0, _FEW_LEVELS))
    return np.array([np.pad(each, (0, _FEW_LEVELS - len(each))) for each in few])


def _same_categories(own: np.ndarray, theirs: np.ndarray) -> bool:
    """One of them may lack the target."""
    if not len(own) or not len(theirs) or abs(len(own) - len(theirs)) > 1:
        return False
    gaps = np.abs(own[:, None] - theirs).sum(axis=2)
    return gaps[linear_sum_assignment(gaps)].mean() <= _SHARE_TOLERANCE
