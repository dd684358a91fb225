"""Finding the base prior's target a place in a planned table. No row's label is changed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tabgap.priors.fitted.plan import Column

_PROFILE = np.linspace(0, 1, 30)
_MOST_CLASSES = 32
_RAREST_CLASS = 0.03
_ALIKE = 0.3


@dataclass(frozen=True)
class Place:
    column: int
    """The planned column that the target resembles most."""
    unlike: float
    """The squared distance between their curves of level frequency."""
    is_alike: bool
    """Whether the target could pass for that column."""
    rows: np.ndarray
    """The base's rows that bring the class shares closest to that column's."""


def find_place(planned: Sequence[Column], target: np.ndarray, rows: int) -> Place:
    _, classes, supply = np.unique(target, return_inverse=True, return_counts=True)
    carriers = [at for at, column in enumerate(planned) if column.carries_signal]
    # The last column with signal stays, or nothing would predict the target.
    spare = {at: column for at, column in enumerate(planned) if [at] != carriers}
    if len(supply) > _MOST_CLASSES:  # a quantity, whose rows are not chosen
        return Place(max(spare, key=lambda at: spare[at].is_numeric), 0, True, np.arange(rows))

    by_size = np.argsort(-supply, kind="stable")
    options = []
    for at, column in spare.items():
        sizes = np.ones(rows) if column.is_numeric else np.bincount(column.values.astype(int))
        levels = np.sort(sizes)[::-1]
        counts = _taken(_regrouped(levels, len(supply)), supply[by_size], rows)
        unlike = np.square(_profile(counts) - _profile(levels)).sum()
        options.append((column.is_numeric, unlike, at, counts))
    is_numeric, unlike, at, counts = min(options, key=lambda option: option[:2])
    kept = [np.flatnonzero(classes == label)[:n] for label, n in zip(by_size, counts, strict=True)]
    return Place(at, unlike, unlike < _ALIKE and not is_numeric, np.concatenate(kept))


def _regrouped(levels: np.ndarray, classes: int) -> np.ndarray:
    """Shares for `classes` classes that fall off as the counts of `levels` do."""
    ends = np.append(0, levels.cumsum() / levels.sum())
    shares = np.diff(np.interp(np.linspace(0, len(levels), classes + 1), range(len(ends)), ends))
    return shares.clip(min=_RAREST_CLASS)


def _taken(shares: np.ndarray, supply: np.ndarray, rows: int) -> np.ndarray:
    """How many rows of each class to take: in proportion to `shares`, while the supply lasts."""
    classes = np.arange(len(supply)).repeat(supply)
    turn = np.arange(len(classes)) - (supply.cumsum() - supply)[classes]
    first = np.argpartition(turn / shares[classes], rows - 1)[:rows]
    return np.bincount(classes[first], minlength=len(supply))


def _profile(counts: np.ndarray) -> np.ndarray:
    """The share of cells in the commonest levels, from one level to all of them."""
    shares = counts.cumsum() / counts.sum()
    return shares[(_PROFILE * (len(shares) - 1)).astype(int)]
