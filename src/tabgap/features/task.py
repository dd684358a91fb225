"""The feature set that sees the target: its classes, and how well the other columns predict it."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from tabgap.features.profile import FeatureSettings, Profile
from tabgap.tables.table import position_keys

FOLDS = 3
MAX_CLASSES = 32
"""A target with more distinct values is a quantity or a name, and not a class."""
_BINS = 10
_RARE_SHARE = 0.02
_TIE = 1e-9  # scores this close differ by rounding, which must not decide anything
_NAMES = (
    "classes",
    "class_balance",
    "target_association_mean",
    "target_association_max",
    "categorical_association_mean",
    "categorical_association_max",
    "linear_auc",
    "stump_auc",
    "nearest_neighbour_auc",
)


@dataclass(frozen=True)
class _Column:
    """A feature column in the forms that the statistics need. The last axis is the table's rows."""

    is_categorical: bool
    levels: np.ndarray
    """One indicator for each category or decile, and one for missing."""
    splits: np.ndarray
    """One indicator for each question that a stump may ask."""
    inputs: np.ndarray
    """What the linear model and the nearest neighbour see."""
    standing: np.ndarray
    """A cell's rank, or its category's frequency: free of units and labels."""


def task(profile: Profile) -> np.ndarray:
    """One sample, or none without a feature column and two classes of `FOLDS` rows each."""
    table = profile.table
    nothing = np.empty((0, len(_NAMES)))
    if not table.has_target or len(table.cells) < 2 or profile.distinct[-1] > MAX_CLASSES:
        return nothing
    labels, sizes = np.unique(table.cells[-1][~np.isnan(table.cells[-1])], return_counts=True)
    classes = table.cells[-1] == labels[sizes >= FOLDS, None]
    if len(classes) < 2:
        return nothing
    shares = sizes / sizes.sum()
    balance = -(shares @ np.log(shares)) / np.log(len(shares))

    rows = classes.any(axis=0)
    classes = classes[:, rows].astype(float)
    ordered = table.holds_numbers & (profile.is_numeric | (profile.distinct > _BINS))
    columns = list(map(_column, table.cells[:-1, rows], ordered))
    columns = [column for column in columns if len(column.levels) > 1]
    if not columns:
        return np.array([[len(sizes), balance, 0, 0, 0, 0, 0.5, 0.5, 0.5]])

    levels = [column.levels for column in columns]
    categorical = list(compress(levels, (column.is_categorical for column in columns)))
    between = np.empty(0)
    if len(categorical) > 1:
        between = _cramers_v(categorical, categorical)[np.triu_indices(len(categorical), 1)]
    associations = *_mean_and_max(_cramers_v(levels, [classes])), *_mean_and_max(between)
    return np.array([[len(sizes), balance, *associations, *_cross_validated(columns, classes)]])


def task_names(settings: FeatureSettings) -> list[str]:
    return list(_NAMES)


def _column(cells: np.ndarray, ordered: bool) -> _Column:
    values, level, counts = np.unique(cells, return_inverse=True, return_counts=True)
    present = ~np.isnan(cells)
    if not ordered or np.count_nonzero(~np.isnan(values)) < 2:
        common = counts >= _RARE_SHARE * len(cells)
        levels = _indicators(np.where(common[level], level, len(values)))
        return _Column(True, levels, levels, levels, counts[level])
    below = (counts.cumsum() - counts)[level]
    deciles = np.where(present, _BINS * (2 * below + counts[level]) // (2 * present.sum()), _BINS)
    levels = _indicators(deciles)
    scaled = cells[present] / np.abs(cells[present]).max()  # so that no square overflows
    inputs = np.zeros((1, len(cells)))
    inputs[0, present] = ((scaled - scaled.mean()) / scaled.std()).clip(-5, 5)
    return _Column(False, levels, levels.cumsum(axis=0)[:-1], inputs, below)


def _indicators(codes: np.ndarray) -> np.ndarray:
    return (codes == np.flatnonzero(np.bincount(codes))[:, None]).astype(float)


def _mean_and_max(values: np.ndarray) -> tuple[float, float]:
    return (values.mean(), values.max()) if values.size else (0.0, 0.0)


def _cramers_v(left: list[np.ndarray], right: list[np.ndarray]) -> np.ndarray:
    """V for each pair of a left and a right variable, with Bergsma's correction for chance."""
    a, b = np.concatenate(left), np.concatenate(right)
    sizes_a, sizes_b = (np.array([len(levels) for levels in side]) for side in (left, right))
    terms = (a @ b.T) ** 2 / np.outer(a.sum(axis=1), b.sum(axis=1))
    terms = np.add.reduceat(terms, sizes_a.cumsum() - sizes_a, axis=0)
    phi2 = np.add.reduceat(terms, sizes_b.cumsum() - sizes_b, axis=1) - 1
    rows = a.shape[1]
    beyond_chance = phi2 - np.outer(sizes_a - 1, sizes_b - 1) / (rows - 1)
    room = np.minimum.outer(*(k - 1 - (k - 1) ** 2 / (rows - 1) for k in (sizes_a, sizes_b)))
    beyond_chance[beyond_chance < _TIE] = 0
    return np.sqrt(beyond_chance / np.maximum(room, _TIE)).clip(max=1)


def _folds(columns: list[_Column], classes: np.ndarray) -> np.ndarray:
    """Stratified folds that follow from what the rows hold, and from their order only in a tie."""
    rows = classes.shape[1]
    keys = position_keys(0, rows + 1)
    order = np.lexsort([keys[:rows], keys[[column.standing for column in columns]].sum(axis=0)])
    members = classes[:, order]
    folds = np.empty(rows, dtype=int)
    folds[order] = (members.cumsum(axis=1) * members).sum(axis=0) % FOLDS
    return folds


def _cross_validated(columns: list[_Column], classes: np.ndarray) -> np.ndarray:
    """The mean AUC over folds of the linear model, the stump and the nearest neighbour."""
    inputs = np.concatenate([column.inputs for column in columns]).T.copy()
    splits = np.concatenate([column.splits for column in columns]).T.copy()
    folds = _folds(columns, classes)
    aucs = []
    for fold in range(FOLDS):
        test = folds == fold
        known, truth = classes.T[~test], classes[:, test] > 0
        scores = (
            _ridge(inputs[~test], known, inputs[test]),
            _stump(splits[~test], known, splits[test]),
            _nearest_neighbour(inputs[~test], known, inputs[test]),
        )
        aucs.append([np.mean(list(map(_auc, score.T, truth))) for score in scores])
    return np.mean(aucs, axis=0)


def _ridge(train: np.ndarray, classes: np.ndarray, test: np.ndarray) -> np.ndarray:
    train = train - train.mean(axis=0)
    rows, width = train.shape
    penalty = np.eye(min(rows, width)) * (1 + width)
    if width > rows:
        return test @ (train.T @ np.linalg.solve(train @ train.T + penalty, classes))
    return test @ np.linalg.solve(train.T @ train + penalty, train.T @ classes)


def _stump(train: np.ndarray, classes: np.ndarray, test: np.ndarray) -> np.ndarray:
    """The class shares on each row's side of the best split by Gini, averaged if several tie."""
    yes = train.T @ classes
    no = classes.sum(axis=0) - yes
    if_yes, if_no = (side / np.maximum(side.sum(axis=1, keepdims=True), 1) for side in (yes, no))
    purity = np.vecdot(yes, if_yes) + np.vecdot(no, if_no)
    best = purity >= purity.max() - _TIE
    return test[:, best] @ (if_yes - if_no)[best]


def _nearest_neighbour(train: np.ndarray, classes: np.ndarray, test: np.ndarray) -> np.ndarray:
    """The class shares among each row's nearest rows, of which there are several in a tie."""
    distances = np.vecdot(train, train) - 2 * test @ train.T
    votes = (distances <= distances.min(axis=1, keepdims=True) + _TIE) @ classes
    return votes / votes.sum(axis=1, keepdims=True)


def _auc(scores: np.ndarray, is_member: np.ndarray) -> float:
    members, others = scores[is_member], np.sort(scores[~is_member])
    beaten = others.searchsorted(members - _TIE) + others.searchsorted(members + _TIE)
    return beaten.sum() / (2 * len(members) * len(others))
