"""Finding the families of a corpus: the tables that are exports of one data set."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from tabgap.content import digests
from tabgap.seeds import rng_for
from tabgap.tables.copies import SHARES, VALUES, sketch
from tabgap.tables.table import MAX_ROWS, Table

_NUMBERED = re.compile(r"(\D*)(\d+)")
_YEAR = re.compile(r"(?<!\d)(19|20)\d\d(?!\d)")
_GENERIC = re.compile(
    r"(.|id|index|name|date|time|year|month|day|value|count|total|type|group|label|class|target"
    r"|code|age|sex|city|state|country|col|column|var|feature|field|attr|unnamed)?_?[\d#]*"
)
_COLUMNS = 12
_WINDOW = 1000


def find_families(tables: Iterable[tuple[str, Table]]) -> dict[str, str]:
    """Each table's id and its family's label, which follows from content and not from ids or order.

    A family takes the label of its commonest set of column names, `columns:<digest>`. Tables whose
    names are only numbers have `content:<digest>`.
    """
    from scipy.cluster.hierarchy import DisjointSet

    found = []
    for id, table in tables:
        content = hashlib.sha256(np.nan_to_num(table.cells, nan=np.inf).tobytes()).hexdigest()[:16]
        real = [] if _are_numbered(table) else sorted(set(table.names))
        label = f"columns:{digests.of_values(real)}" if real else f"content:{content}"
        plain = frozenset(_YEAR.sub("#", re.sub(r"[\W_]+", "_", each.casefold())) for each in real)
        found.append((content, label, id, plain, _profile(table), table.columns, table.rows))
    if not found:
        return {}
    _, labels, ids, names, *measures = zip(*sorted(found, key=lambda each: each[:2]), strict=True)
    families = DisjointSet(labels)
    tally: Counter[str] = Counter(labels)
    for one, other in _alike_in_names(dict(zip(labels, names, strict=True))):
        families.merge(one, other)
    groups = dict(_alike_in_content(*map(np.array, measures)))
    mutual = [(a, b) for a in groups for b in groups[a] if a in groups.get(b, ())]
    for a, b in mutual:
        if 2 * len(names[a] & names[b]) >= max(len(names[a]), len(names[b])):
            families.merge(labels[a], labels[b])
    chosen = {families[each]: each for each in sorted(tally, key=lambda each: (tally[each], each))}
    return {id: chosen[families[label]] for id, label in zip(ids, labels, strict=True)}


def _are_numbered(table: Table) -> bool:
    """Whether the names only count the columns, as x0, x1, target do."""
    found = [match for name in table.names if (match := _NUMBERED.fullmatch(name))]
    has_one_stem = len({match[1] for match in found}) == 1
    # One other name may be the target's. Years, or a name such as PM10, do not count from 0 or 1.
    first = min((int(match[2]) for match in found), default=0)
    return has_one_stem and len(found) >= len(table.names) - 1 and first <= 1 + table.columns_cut


def _alike_in_names(names: dict[str, frozenset[str]]) -> Iterator[tuple[str, str]]:
    """Labels whose names differ only in years and spelling, or are mostly the same rare ones."""
    first: dict[frozenset[str], str] = {}
    users = defaultdict(list)
    for label, own in sorted(names.items()):
        if telling := [name for name in own if not _GENERIC.fullmatch(name)]:
            yield label, first.setdefault(own, label)
        for name in telling if first.get(own) == label else ():
            users[name].append(label)
    rare = {name: each for name, each in users.items() if len(each) <= min(len(names) / 8, 64)}
    groups = {label: ([label], own) for own, label in first.items()}
    for own, a in first.items():
        met = Counter(b for name in own for b in rare.get(name, ()) if b > a)
        for b in sorted(b for b in met if met[b] >= 3 and groups[a] is not groups[b]):
            shared, wider = own & names[b], max(len(own), len(names[b]))
            shares = sorted(len(users[name]) / len(names) for name in shared & users.keys())
            by_chance = np.prod(shares) * len(names) ** 2 / 2
            # A family keeps a core of names, so that no chain of small steps joins everything.
            members, core = list({*groups[a][0], *groups[b][0]}), groups[a][1] & groups[b][1]
            if len(shared) >= 0.75 * wider and by_chance < 1 and len(core) >= wider / 2:
                groups |= dict.fromkeys(members, (members, core))
                yield a, b


def _profile(table: Table) -> np.ndarray:
    """A row a column: its correlations, then its distribution. NaN past the table's width."""
    # The last column, often a target, comes first so that it lines up in tables of any width.
    order = np.roll(np.arange(len(table.cells)), 1)[:_COLUMNS]
    own = sketch(table.cells[order], table.holds_numbers[order])
    for text in np.flatnonzero(~own.holds_numbers & (own.levels <= 20)):
        # Codes have no order, so text has the correlation ratio with each column of numbers.
        members = np.unique(own.scores[text])[:, None] == own.scores[text]
        numbers = own.scores.astype(np.float32) * own.holds_numbers[:, None]
        explained = (np.square(numbers @ members.T) / members.sum(axis=1)).sum(axis=1)
        ratio = np.sqrt(explained / (np.vecdot(numbers, numbers) + 1e-9))
        own.correlations[text] = own.correlations[:, text] = ratio
    values = own.views[VALUES] * [0.7, 1, *[1.5] * 6]  # so that all vary alike between samples
    profile = np.full((_COLUMNS, _COLUMNS + 8), np.nan, np.float32)
    profile[: len(order), : len(order)] = own.correlations
    profile[: len(order), -8:] = np.where(own.holds_numbers[:, None], values, 2 * own.views[SHARES])
    return profile


def _alike_in_content(
    profiles: np.ndarray, widths: np.ndarray, rows: np.ndarray
) -> Iterator[tuple[int, set[int]]]:
    """Tables, each with the few of its width that a clear gap sets apart from all others."""
    largest = min(len(widths) // 8, 64)
    # A table is sought among its neighbours in this order, which keeps the time linear.
    order = np.lexsort((np.nansum(profiles[:, :, -8:-6], axis=(1, 2)), widths))
    # Plain noise is never rare, so two tables of it are among the others in every corpus.
    rng, shape = rng_for("noise"), (_COLUMNS, 4096)
    for cells in (rng.normal(size=shape), rng.random(shape)):
        profiles = np.vstack([profiles, [_profile(Table(cells, np.ones(_COLUMNS, bool), ()))]])
        widths, rows = np.append(widths, 2**30), np.append(rows, MAX_ROWS)
    flat = profiles.reshape(len(widths), -1)
    for start in range(0, len(order) if largest > 1 else 0, _WINDOW):
        own = order[start : start + _WINDOW]
        others = np.append(order[max(start - _WINDOW, 0) : start + 2 * _WINDOW], [-2, -1])
        x, y = np.nan_to_num(flat[own]), np.nan_to_num(flat[others])
        in_x, in_y = (np.isfinite(flat[each]).astype(np.float32) for each in (own, others))
        distances = (x**2 @ in_y.T + in_x @ y.T**2 - 2 * x @ y.T) / (in_x @ in_y.T)
        wide = min(np.quantile(widths[others], 0.7), _COLUMNS)
        for a, distance in zip(own, distances, strict=True):
            # Narrower tables are near by chance, but the widest need some to stand out from.
            rivals = (widths[others] >= min(widths[a], wide)) & (others != a)
            near = others[rivals][np.argsort(distance[rivals])[: largest + 4]]
            noise = 1 / rows[a] + 1 / rows[near]
            excess = np.fmax((profiles[near] - profiles[a]) ** 2 - 2 * noise[:, None, None], 0)
            of_column, columns = excess.sum(axis=2), widths[near].clip(1, min(widths[a], _COLUMNS))
            total = of_column.sum(axis=1) - excess[:, :, :_COLUMNS].sum(axis=(1, 2)) / 2
            by = np.argsort(total / columns, kind="stable")
            # One odd column, such as a target with more classes, must not set tables apart.
            apart = ((total - of_column.max(axis=1)) / (columns - 1).clip(1) + noise / 2)[by]
            inside, outside = np.maximum.accumulate(apart), np.minimum.accumulate(apart[::-1])[::-1]
            gap, size = np.log(outside[1:] / inside[:-1]) / 2, np.arange(1, len(near))
            # Few tables, or few columns, stand apart by chance unless the gap is wide.
            is_clear = gap > np.maximum(4.5 / size.clip(1, 4) / np.clip(widths[a] - 1, 1, 6), 0.22)
            is_clear &= (np.cumsum(widths[near[by]] != widths[a]) == 0)[:-1] & (inside[:-1] < 1)
            if (strength := (is_clear & (size < largest)) * gap * np.sqrt(size)).any():
                yield a, set(near[by[: strength.argmax() + 1]].tolist())
