"""Finding the tables that are near-copies of others, whatever their names, order and units.

A search over small sketches names a few candidates for each table, and their columns are paired.
Either of two things then shows a copy: shared rows, or columns that are alike in a rare way.
"""

from collections.abc import Iterable, Iterator
from math import lgamma
from typing import NamedTuple

import numpy as np

from tabgap.tables.table import Table

VALUES, SHAPE, SHARES = range(3)
"""Three views of a column: in its own units, standardised, and as the shares of its levels."""
_WIDEST, _COMPARED = 48, 12  # the columns that are sketched, and that judge a pair of tables
_PROBES, _HITS = 48, 22  # the rows that are looked for, and that must be found
_ENOUGH = 21
"""The surprise that shows a copy. The most in a million pairs of a prior's draws is about 17."""
_FAR = 100  # times the distance from the median that four values in five lie within
_GRID = (np.arange(256) + 0.5) / 256


class Sketch(NamedTuple):
    views: np.ndarray  # 3 × columns × 8; two samples of n rows are about 2 / √n apart in each view
    correlations: np.ndarray  # 0 for text, whose codes have no order
    scores: np.ndarray  # (cells − centre) / spread, and 0 where missing
    centre: np.ndarray
    spread: np.ndarray
    holds_numbers: np.ndarray
    levels: np.ndarray


def sketch(cells: np.ndarray, holds_numbers: np.ndarray) -> Sketch:
    """Describe columns × rows of cells."""
    (width, rows), cells = cells.shape, cells.clip(-1e150, 1e150)
    ordered = np.sort(cells)
    present = rows - np.isnan(ordered).sum(axis=1, keepdims=True)
    quantiles = ordered.take((_GRID * present).astype(int) + rows * np.arange(width)[:, None])
    levels = 1 + (quantiles[:, 1:] > quantiles[:, :-1]).sum(axis=1)
    centre = quantiles.mean(axis=1, keepdims=True)
    spread = np.where(levels > 1, np.abs(quantiles - centre).mean(axis=1), 1)[:, None] + 1e-150
    views = np.zeros((3, width, 8), np.float32)
    views[SHAPE] = (quantiles.reshape(width, 8, -1).mean(axis=2) - centre) / spread / 2
    views[VALUES] = np.hstack([np.arcsinh(centre / spread), np.log(spread), views[SHAPE, :, 1:-1]])
    tied = ordered[:, 1:] == ordered[:, :-1]
    for at in np.flatnonzero(tied.sum(axis=1) > rows / 10):
        repeats = np.sort(np.bincount(np.cumsum(~tied[at])[tied[at]], minlength=8))
        repeats[-8] = repeats[:-7].sum()
        views[SHARES, at] = np.sqrt(repeats[-8:] / present[at])
    scores = ((cells - centre) / spread).clip(-1e3, 1e3).astype(np.float32)
    scores[np.isnan(scores)] = 0
    unit = scores.clip(-4, 4)
    unit -= unit.mean(axis=1, keepdims=True)
    unit *= (holds_numbers / (np.sqrt(np.vecdot(unit, unit)) + 1e-9))[:, None]
    return Sketch(views, unit @ unit.T, scores.astype("f2"), centre, spread, holds_numbers, levels)


def find_copies(a: Iterable[tuple[str, Table]], b: Iterable[tuple[str, Table]]) -> dict[str, str]:
    """For each table of A that is a near-copy of one of B, the id of that table.

    Each side is read once, and the order of its tables does not matter.
    """
    (ids_a, ours), (ids_b, theirs) = _sketches(a), _sketches(b)
    if not ours or not theirs:
        return {}
    crowds = [_columns(side, _COMPARED, step=len(side) // 400 + 1) for side in (ours, theirs)]
    found = {}
    for own, other in _candidates(ours, theirs):
        if ids_a[own] not in found and any(
            pairing.shares_rows() or pairing.surprise(crowds, own, other) > _ENOUGH
            for pairing in _pairings(ours[own], theirs[other])
        ):
            found[ids_a[own]] = ids_b[other]
    return found


def _sketches(tables: Iterable[tuple[str, Table]]) -> tuple[list[str], list[Sketch]]:
    found = {}
    for id, table in tables:
        cells = _without_joint_outliers(table.cells[:_WIDEST])
        if (varies := np.fmin.reduce(cells, axis=1) < np.fmax.reduce(cells, axis=1)).any():
            found[id] = sketch(cells[varies], table.holds_numbers[:_WIDEST][varies])
    return sorted(found), [found[id] for id in sorted(found)]


def _without_joint_outliers(cells: np.ndarray) -> np.ndarray:
    """Drop the rows that are far out in half of the columns, as a sensor's -9999 is.

    They make all those columns look rare in one way, which would count once for each.
    """
    columns, counts = np.arange(len(cells)), np.count_nonzero(cells == cells, axis=1)
    medians = np.sort(cells)[columns, counts // 2, None]
    distances = np.abs(cells / 2 - medians / 2)  # halved, so as not to overflow
    usual = np.sort(distances)[columns, counts * 4 // 5, None]
    far = np.count_nonzero((distances / _FAR > usual) & (usual > 0), axis=0)
    return cells[:, far < max(2, len(cells) / 2)]


def _columns(sketches: list[Sketch], most: int, step: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """The views of the tables' first columns, and the position of each column's table."""
    views = [each.views[:, :most] for each in sketches[::step]]
    return np.hstack(views), step * np.repeat(range(len(views)), [each.shape[1] for each in views])


def _squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    a, b = a.astype(float), b.astype(float)
    return np.abs(np.vecdot(a, a)[..., None] + np.vecdot(b, b)[..., None, :] - 2 * a @ b.mT)


def _candidates(ours: list[Sketch], theirs: list[Sketch]) -> Iterator[tuple[int, int]]:
    """Each of ours with the table that its columns vote for, and the nearest column by column."""
    from scipy.sparse import csr_array
    from scipy.spatial import KDTree

    (asked, asker), (known, owner) = _columns(ours, 8), _columns(theirs, _WIDEST)
    votes = csr_array((len(ours), len(theirs)))
    for view in (VALUES, SHAPE, SHARES):
        points, first, count = np.unique(known[view], axis=0, return_index=True, return_counts=True)
        some, ranks = asked[view].any(axis=1), range(1, min(10, len(points)) + 1)
        distance, at = KDTree(points).query(asked[view, some], ranks, eps=2)
        weight = (0.1 + np.log((distance[:, -1:] + 0.003) / (distance + 0.003))) / count[at]
        table, voter = owner[first[at]], asker[some].repeat(len(ranks))
        weight[np.tril(table[:, :, None] == table[:, None], -1).any(axis=2)] = 0  # one vote a table
        votes += csr_array((weight.ravel(), (voter, table.ravel())), votes.shape)
    # The first columns' correlations, once beside their values and once beside their shares.
    layouts = np.zeros((2, len(ours) + len(theirs), _COMPARED, 8 + _COMPARED), np.float32)
    for at, each in enumerate(ours + theirs):
        width = min(len(each.scores), _COMPARED)
        layouts[:, at, :width, :width] = 0.7 * each.correlations[:width, :width]
        layouts[:, at, :width, -8:] = each.views[[VALUES, SHARES], :width]
        layouts[0, at, :width] *= each.holds_numbers[:width, None]
    own, other = np.split(layouts.reshape(*layouts.shape[:2], -1), [len(ours)], axis=1)
    halves = np.vecdot(other, other)[:, None] / 2
    for block in np.array_split(range(len(ours)), len(ours) // 100 + 1):
        nearest = (halves - own[:, block] @ other.mT).argmin(axis=2)
        for at, *found in zip(block, votes[block].toarray().argmax(axis=1), *nearest, strict=True):
            yield from ((at, each) for each in dict.fromkeys(found))


class _Pairing(NamedTuple):
    """Columns `i` of `a` are taken for columns `j` of `b`."""

    a: Sketch
    b: Sketch
    i: np.ndarray
    j: np.ndarray
    gaps: np.ndarray  # views × pairs of columns
    freedom: float  # the log of the number of pairings tried; below 0 if even the widths agree

    def shares_rows(self) -> bool:
        """Whether half of a sample of a's rows each lie far nearer one row of b than any other."""
        a, b, i, j, gaps, _ = self
        usable = a.holds_numbers[i] & b.holds_numbers[j]
        if usable.sum() > 3:  # the last column may be a new target
            usable &= (i < len(a.scores) - 1) & (j < len(b.scores) - 1)
        i, j, same_units = i[usable], j[usable], gaps[VALUES, usable] < 0.4
        if len(i) < 2 or np.minimum(a.levels[i], b.levels[j]).prod(dtype=float) < 2000:
            return False  # so few rows are possible that unrelated tables share them
        x, y = a.scores[i].astype(np.float32), b.scores[j].astype(np.float32)
        probes = x[:, np.arange(_PROBES) * x.shape[1] // _PROBES]
        mapped = (probes * a.spread[i] + (a.centre[i] - b.centre[j])) / b.spread[j]
        for k in np.flatnonzero(~same_units):  # then a value takes b's value of the same rank
            rank = sum(np.sort(x[k]).searchsorted(probes[k], side) for side in ("left", "right"))
            mapped[k] = np.sort(y[k])[rank * y.shape[1] // (2 * x.shape[1])]
        sd = y.std(axis=1) + 1e-6

        def hits(rows: np.ndarray) -> int:
            distances = _squared_distances(rows.T / sd, y.T / sd)
            nearest, first = distances.argmin(axis=1), distances.min(axis=1)
            distances[np.arange(_PROBES), nearest] = np.inf
            second = distances.min(axis=1)
            is_clear = (second > 0.01) | (same_units.all() & (first + 1e-6 < second / 25))
            return len(set(nearest[is_clear & (first < second / 4)]))

        # On a lattice, rows that are made of parts of other rows hit just as often.
        mixed = (np.roll(column, 7 * k) for k, column in enumerate(mapped))
        return (spare := hits(mapped) - _HITS) >= 0 and spare >= hits(np.array(list(mixed)))

    def surprise(self, crowds: list[tuple[np.ndarray, np.ndarray]], *own: int) -> float:
        """Minus the log of the chance that unrelated tables of these sides have such columns."""
        a, b, i, j, gaps, freedom = self
        noise = (1 / a.scores.shape[1] + 1 / b.scores.shape[1]) ** 0.5
        close = gaps < noise * np.array([[4], [3], [1.5]])
        radius = np.maximum(gaps, [[0.001], [0.001], [0.01]])
        chance = (radius / [[1.5], [0.7], [0.7]]) ** [[4], [3], [2]]  # the least in any corpus
        most = 3.5 * (np.minimum(a.levels[i], b.levels[j]) - 1)  # few levels can tell little

        def surprises() -> np.ndarray:
            return np.minimum(np.where(close, -np.log(chance), -3), most)

        if close.any(axis=0).mean() < 0.6 or surprises().max(axis=0).sum() < freedom + _ENOUGH:
            return 0
        # A column that repeats an earlier one of its table is no news.
        views, limit = a.views[:, i], radius[..., None]
        repeats = np.tril(_squared_distances(views, views) < (2 * limit + noise) ** 2, -1)
        by_luck = np.minimum(2 * radius / noise, 1) ** 2
        chance += by_luck * repeats.sum(axis=2) / np.arange(3, len(i) + 3)
        if surprises().max(axis=0).sum() < freedom + _ENOUGH:
            return 0  # each step can only lower it, and the next is slow
        # A counts for less, since a prior that replays a few tables makes their columns common.
        for (columns, owner), but, weight in zip(crowds, own, (0.1, 1), strict=True):
            nearness = limit**2 / (_squared_distances(views, columns) + 1e-12) * (owner != but)
            chance += weight * np.square(np.minimum(1.7 * nearness, 1)).mean(axis=2)
        best = surprises().argmax(axis=0), np.arange(len(i))
        each, starts = surprises()[best], np.flatnonzero(np.diff(owner, prepend=-1))
        # Nor are columns rare together if a tenth of B's tables have them together.
        within = np.clip(3 * noise / limit[best], 2, 6)
        alike = each.clip(0) @ np.logical_or.reduceat(nearness[best] > within**-2, starts, axis=1)
        return 0 if np.mean(alike > 0.7 * each.clip(0).sum()) > 0.1 else each.sum() - freedom


def _pairings(a: Sketch, b: Sketch) -> Iterator[_Pairing]:
    """The columns paired in order, and by likeness, unless their correlations then disagree."""
    from scipy.optimize import linear_sum_assignment

    gaps = np.sqrt(_squared_distances(a.views, b.views))
    gaps[SHARES][np.outer(a.views[SHARES, :, -1], b.views[SHARES, :, -1]) == 0] = 1  # no ties
    cost = np.log(np.minimum(gaps, 0.5) + 0.003).sum(axis=0)
    (narrow, wide), (i, j) = sorted(cost.shape), linear_sum_assignment(cost)
    first = np.arange(min(narrow, _COMPARED))
    options = [(first, first, -np.clip(narrow - 2, 0, 6) if narrow == wide else 0)]
    if (i != j).any() or i[-1] >= narrow:
        # The best pairs of two wide tables are alike by chance, so take middling ones, at a cost.
        kept = np.sort(np.argsort(cost[i, j])[: max(_COMPARED, narrow * 3 // 4)][-_COMPARED:])
        ways = lgamma(wide + 1) - lgamma(wide + 1 - len(kept)) + (narrow - len(kept)) / 1.5
        options.append((i[kept], j[kept], ways - lgamma(len(kept) + 1) * (np.diff(j) > 0).all()))
    for i, j, freedom in options:
        numbers = a.holds_numbers[i] & b.holds_numbers[j]
        p, q = i[numbers], j[numbers]
        apart = np.abs(a.correlations[p[:, None], p] - b.correlations[q[:, None], q]).sum(axis=1)
        if len(p) < 3 or np.count_nonzero(apart < 0.15 * (len(p) - 1)) > len(p) / 2:
            yield _Pairing(a, b, i, j, gaps[:, i, j], freedom)
