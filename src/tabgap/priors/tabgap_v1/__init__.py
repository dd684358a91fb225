"""tabgap's own prior. docs/tabgap-v1.md says why it is built this way.

A table grows one column at a time, as a causal graph. Each column is a noisy function of a few
earlier ones, and the target joins at a random point, so it has causes, effects or both. Every step
works on all rows at once.
"""

from functools import partial

import numpy as np
import pandas as pd
from numpy.random import Generator
from pydantic import Field
from scipy.special import ndtr

from tabgap.errors import UnusableTable
from tabgap.priors.prior import Prior, Sampler, as_frame
from tabgap.priors.tabgap_v1.columns import KINDS, derived, ordered, unordered, written
from tabgap.priors.tabgap_v1.mechanisms import MECHANISMS, log_uniform, standardised
from tabgap.settings import Settings

_ATTEMPTS = 100


class TabgapV1Params(Settings):
    max_classes: int = Field(10, ge=2)
    """The most classes of a target."""
    binary: float = Field(0.45, ge=0, le=1)
    """The share of targets that have two classes."""
    nonlinear: float = Field(0.85, ge=0, le=1)
    """The share of targets with causes that depend on them in a nonlinear way."""
    noise: float = Field(0.5, gt=0)
    """A target's noise, over its signal. A table has from a third of this to three times it."""
    grouped: float = Field(0.7, ge=0, le=1)
    """The share of tables whose rows come in groups, such as the visits of one patient."""
    derived: float = Field(0.25, ge=0, le=0.5)
    """The mean share of columns that are worked out from other columns."""
    missing: float = Field(0.5, ge=0, le=1)
    """The share of tables that may have missing cells."""
    regression: bool = False
    """Draw continuous targets, and not classes."""


class TabgapV1(Prior):
    """Causal graphs of mixed mechanisms, with grouped rows and real kinds of column."""

    can_copy = False

    params: TabgapV1Params = TabgapV1Params()
    """The prior's parameters."""

    def sampler(self) -> Sampler:
        return partial(_sample, self.params)


def _sample(params: TabgapV1Params, rng: Generator, rows: int, columns: int | None) -> pd.DataFrame:
    width = int(log_uniform(rng, 2, 101)) if columns is None else max(columns - 1, 1)
    fewest_values = min(11, rows // 2) if params.regression else 2
    for _ in range(_ATTEMPTS):
        features, target = _draw(params, rng, rows, width)
        counts = np.unique(target, return_counts=True)[1]
        if len(counts) >= fewest_values and counts.max() <= 0.98 * rows:
            return as_frame(features.T, target)
    raise UnusableTable(f"{_ATTEMPTS} draws in a row had a nearly constant target")


def _draw(
    params: TabgapV1Params, rng: Generator, rows: int, width: int
) -> tuple[np.ndarray, np.ndarray]:
    """The features, as columns × rows, and the target."""
    table = _GrowingTable(params, rng, rows, width)
    # The target is the cause of the columns, their effect, or somewhere among them.
    causes = rng.choice([0, width, int(rng.integers(width + 1))], p=[0.35, 0.4, 0.25])
    if rng.random() < params.grouped:
        # The first few columns, and half of the targets, describe a group and not a row.
        of_groups = int(rng.random() ** 4 * width)
        table.start_with_groups()
        table.add_hidden_factors()
        if rng.random() < 0.5:
            table.grow_to(min(causes, of_groups))
            table.add_target(has_causes=min(causes, of_groups) > 0)
        table.grow_to(of_groups)
        table.go_on_with_rows()
    else:
        table.add_hidden_factors()
    if not table.has_target:
        table.grow_to(causes)
        table.add_target(has_causes=causes > 0)
    table.grow_to(width)

    features = np.array(table.columns[:width], dtype=float)
    if rng.random() < params.missing:
        table.hide_cells(features)
    return rng.permutation(features), table.target


class _GrowingTable:
    """`columns` are what is written down, and `nodes` what later variables can depend on.

    A node holds standardised numbers, or the integer codes of a category.
    """

    def __init__(self, params: TabgapV1Params, rng: Generator, rows: int, width: int) -> None:
        self.params, self.rng, self.rows, self.width = params, rng, rows, width
        self.columns: list[np.ndarray] = []
        self.nodes: list[np.ndarray] = []
        self.factors = 0
        self.group = self.visit = np.zeros(rows, dtype=int)
        self.share_of_group = 0.0
        """How much of a variable's noise is common to the rows of a group."""
        self.target = self.target_node = np.zeros(rows)
        self.has_target = self.target_is_linked = False

        # Real tables differ more than their columns do, so each table has habits of its own.
        self.kinds = rng.dirichlet(np.array([*KINDS.values()]) * log_uniform(rng, 1, 12) + 0.01)
        self.nonlinear = rng.random()
        self.column_noise = log_uniform(rng, 0.2, 2)
        is_designed = rng.random() < 0.15
        self.independent = rng.choice([0.7, 1]) if is_designed else 0.7 * rng.random() ** 2
        self.derived = 2 * params.derived * rng.random()
        self.has_flat_noise = rng.random() < 0.25
        self.has_dummies = rng.random() < 0.3
        self.affected = min(1, log_uniform(rng, 0.4, 1.5))
        """The share of later columns that the target moves."""
        self.effect = log_uniform(rng, 0.5, 3)
        self.target_moves_spread = rng.random() < 0.3

    def start_with_groups(self) -> None:
        """Put the rows in groups. Until `go_on_with_rows`, a group's rows get equal values."""
        rng, rows = self.rng, self.rows
        groups = int(log_uniform(rng, 6, max(7, 0.4 * rows)))
        if rng.random() < 0.5:
            self.visit, self.group = np.divmod(rng.permutation(rows), groups)
        else:
            sizes = rng.dirichlet(np.full(groups, log_uniform(rng, 0.5, 5)))
            self.group = rng.choice(groups, rows, p=sizes)
        self.share_of_group = 1.0
        if rng.random() < 0.7:
            self.columns.append(self.group)

    def go_on_with_rows(self) -> None:
        rng = self.rng
        self.share_of_group = rng.random() if rng.random() < 0.6 else 0.0
        if self.visit.any() and len(self.columns) < self.width and rng.random() < 0.7:
            self.columns.append(self.visit)
            self.nodes.append(standardised(self.visit))
            return
        for at, factor in enumerate(self.nodes[1 : self.factors], start=1):
            if factor.dtype.kind == "f":
                self.nodes[at] = standardised(factor + log_uniform(rng, 0.3, 3) * self._noise()[0])

    def add_hidden_factors(self) -> None:
        """Some tables have a few causes, or clusters, that many columns share and none shows."""
        rng = self.rng
        self.factors = int(log_uniform(rng, 1, 5)) if rng.random() < 0.45 else 0
        for _ in range(self.factors):
            if rng.random() < 0.75:
                self.nodes.append(standardised(self._noise()[0]))
            else:
                self.nodes.append(unordered(rng, self._noise(int(rng.integers(2, 8)))))

    def add_target(self, has_causes: bool) -> None:
        rng, params = self.rng, self.params
        is_binary = params.max_classes == 2 or rng.random() < params.binary
        classes = 2 if is_binary else int(log_uniform(rng, 3, params.max_classes + 1))
        is_ordered = params.regression or is_binary or rng.random() < 0.35
        hidden = self._noise(1 if is_ordered else classes)
        if has_causes and self.nodes:
            most = len(self.nodes) + 2
            count = int(log_uniform(rng, 1.5, min(5, most) if rng.random() < 0.7 else most))
            signal = self._signal(len(self.nodes), count, len(hidden), params.nonlinear)
            hidden = standardised(signal + params.noise * log_uniform(rng, 1 / 3, 3) * hidden)
            self.target_is_linked = True

        if params.regression:
            self.target = written(rng, rng.choice(["symmetric", "skewed"], p=[0.6, 0.4]), hidden[0])
            self.target_node = hidden[0]
        elif is_ordered:
            self.target = ordered(rng, hidden[0], classes)
            if is_binary and rng.random() < 0.4:
                rare = log_uniform(rng, 0.04, 0.3)
                self.target = (hidden[0] > np.quantile(hidden[0], 1 - rare)).astype(int)
            self.target_node = standardised(self.target) if rng.random() < 0.6 else hidden[0]
        else:
            self.target = self.target_node = unordered(rng, hidden)
        self.has_target = True
        self.effect /= np.sqrt(max(1, self.affected * (self.width - len(self.columns))))

    def grow_to(self, width: int) -> None:
        while (count := len(self.columns)) < width:
            must_link = count == self.width - 1 and not self.target_is_linked
            if count > 1 and not must_link and self.rng.random() < self.derived:
                self._add_derived_column()
            else:
                self._add_column(must_link)

    def _add_derived_column(self) -> None:
        first, second = self.rng.choice(len(self.columns), 2, replace=False)
        cells = derived(self.rng, 1.0 * self.columns[first], 1.0 * self.columns[second])
        if np.ptp(cells):
            self.columns.append(cells)
            self.nodes.append(standardised(cells).clip(-4, 4))

    def _add_column(self, must_link: bool) -> None:
        rng = self.rng
        kind = [*KINDS][rng.choice(len(KINDS), p=self.kinds)]
        if self.has_dummies and kind in ("binary", "unordered") and rng.random() < 0.5:
            levels = int(rng.integers(3, 8))
            node = unordered(rng, self._hidden(levels, must_link))
            self.columns.extend(node == level for level in range(levels))
        elif kind == "unordered":
            levels = int(log_uniform(rng, *((3, 10) if rng.random() < 0.7 else (10, 50))))
            node = unordered(rng, self._hidden(levels, must_link))
            self.columns.append(node)
        else:
            (hidden,) = self._hidden(1, must_link)
            self.columns.append(cells := written(rng, kind, hidden))
            acts_as_written = kind in ("binary", "ordered") or rng.random() < 0.3
            node = standardised(cells).clip(-4, 4) if acts_as_written else hidden
        self.nodes.append(node)

    def _hidden(self, count: int, must_link: bool) -> np.ndarray:
        """The variables behind one column: a signal from its parents, noise, and the target."""
        rng = self.rng
        own = standardised(ndtr(self._noise(count))) if self.has_flat_noise else self._noise(count)
        signal, noise = np.zeros_like(own), 1.0
        if self.nodes and rng.random() > self.independent:
            among = self.factors if self.factors and rng.random() < 0.6 else len(self.nodes)
            signal = self._signal(among, rng.geometric(0.5), count, self.nonlinear)
            noise = self.column_noise * rng.lognormal(0, 0.6)
        if self.has_target and (must_link or rng.random() < self.affected):
            self.target_is_linked = True
            shift = partial(self._as_numbers, self.target_node, count)
            if self.target_moves_spread:
                own *= np.exp(rng.normal(0, 0.4) * shift().clip(-2, 2))
                signal *= 1 + rng.normal(0, 0.5) * shift().clip(-2, 2)
            own += self.effect * rng.lognormal(-0.3, 1) * shift()
        return standardised(signal + noise * own)

    def _signal(self, among: int, parents: int, count: int, nonlinear: float) -> np.ndarray:
        """`count` random functions of the same parents, chosen from the first `among` nodes."""
        rng = self.rng
        chosen = rng.choice(among, min(parents, among), replace=False)
        inputs = np.vstack([self._as_numbers(self.nodes[at]) for at in chosen])
        weights = rng.lognormal(0, rng.uniform(0, 1.2), (len(inputs), 1))
        inputs *= weights / np.sqrt((weights * weights).mean())
        if rng.random() < nonlinear:
            inputs = MECHANISMS[rng.integers(len(MECHANISMS))](rng, inputs)
        return standardised(rng.normal(size=(count, len(inputs))) @ inputs)

    def _as_numbers(self, node: np.ndarray, count: int = 1) -> np.ndarray:
        """`count` readings of a node. Each gives a category's levels new values."""
        if node.dtype.kind == "i":
            return standardised(self.rng.normal(size=(count, node.max() + 1))[:, node])
        return self.rng.choice([-1, 1], (count, 1)) * node

    def _noise(self, count: int = 1) -> np.ndarray:
        share = self.share_of_group ** log_uniform(self.rng, 0.3, 3)
        of_rows = self.rng.normal(size=(count, self.rows))
        of_groups = self.rng.normal(size=(count, self.group.max() + 1))[:, self.group]
        return np.sqrt(1 - share) * of_rows + np.sqrt(share) * of_groups

    def hide_cells(self, features: np.ndarray) -> None:
        """Cells go missing in the same rows, at random, or by another variable or the target."""
        rng = self.rng

        def noise() -> np.ndarray:
            return rng.normal(size=self.rows)

        shared, typical = noise(), log_uniform(rng, 0.005, 0.5)
        if rng.random() < 0.5:
            shared += rng.normal(0, 1.5) * self._as_numbers(self.target_node)[0]
        for column in np.flatnonzero(rng.random(self.width) < rng.random() ** 2 + 0.1):
            if (way := rng.random()) < 0.7:
                cause = shared
            elif way < 0.85 or not self.nodes:
                cause = noise()
            else:
                cause = self._as_numbers(self.nodes[rng.integers(len(self.nodes))])[0] + noise() / 2
            share = typical if rng.random() < 0.6 else log_uniform(rng, 0.005, 0.5)
            features[column, ndtr(standardised(cause)) < share] = np.nan
