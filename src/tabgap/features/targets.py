"""Which column of a table is its target, where the table does not say."""

import numpy as np

from tabgap.features.levels import FEW_LEVELS, Kinds
from tabgap.features.profile import Profile

MAX_LABELS = 32
"""A target with more distinct values is a quantity or a name, and not a class."""
_MIN_CLASS_ROWS = 10


def derived_targets(profile: Profile) -> tuple[int | None, int | None]:
    """The columns to take as a class target and as a continuous one. None where none will do.

    A class target has 2 to 10 levels, two of which have 10 rows. A continuous target is a numeric
    column of more than 32 values. Either is at least half filled, is repeated by no other column,
    and has a column to be predicted from. Each is drawn by lot from the columns that qualify.
    """
    if not profile.table.cells.size:
        return None, None
    kinds = profile.shared(Kinds)
    levels = kinds.levels
    if np.count_nonzero(kinds.is_category | kinds.is_numeric) < 2:
        return None, None
    is_alone = (kinds.lots[:, None] == kinds.lots).sum(axis=1) == 1
    usable = is_alone & (2 * levels.present >= profile.table.rows)
    large_classes = levels.total(levels.filled >= _MIN_CLASS_ROWS)
    return (
        _drawn(kinds, usable & (levels.distinct <= FEW_LEVELS) & (large_classes >= 2)),
        _drawn(kinds, usable & kinds.is_numeric & (levels.distinct > MAX_LABELS)),
    )


def _drawn(kinds: Kinds, qualifies: np.ndarray) -> int | None:
    positions = np.flatnonzero(qualifies)
    return int(positions[kinds.lots[positions].argmin()]) if len(positions) else None


def class_target(profile: Profile) -> int | None:
    """The table's own target if that has classes, and otherwise the derived class target."""
    if profile.table.has_target and 2 <= profile.distinct[-1] <= MAX_LABELS:
        return len(profile.distinct) - 1
    return profile.shared(derived_targets)[0]
