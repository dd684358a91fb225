"""What the choosers see of a table's columns so far, in fitting and in drawing alike."""

from collections.abc import Sequence

import numpy as np

from tabgap.priors.fitted.bands import MISSING_BANDS
from tabgap.priors.fitted.model import ColumnKind
from tabgap.tables.sampling import MAX_ROWS

_RESEMBLANCE_SCALES = np.array([0.03, 0.15, 0.6])

Question = tuple[np.ndarray, np.ndarray]
"""What a chooser is asked: a context, and how familiar each option is."""


class Palette:
    """The column kinds, with how much each resembles each other one."""

    def __init__(self, kinds: Sequence[ColumnKind]) -> None:
        self.traits = np.array([kind.traits for kind in kinds])
        distances = np.square(self.traits[:, None] - self.traits).sum(axis=2)
        scales = _RESEMBLANCE_SCALES[:, None] * (distances.mean() or 1)
        self.resemblance = np.exp(-distances[:, None] / scales)
        """Kinds × scales × kinds."""


class Draft:
    """A table's columns so far, and what each chooser sees of them, in fitting as in drawing."""

    def __init__(self, palette: Palette, rows: int, columns: int) -> None:
        self._palette = palette
        self._columns = columns
        self._size = 0
        self._kinds = np.zeros(len(palette.traits))
        self._resembling = np.zeros(palette.resemblance.shape[1:])
        self._missing = np.zeros(len(MISSING_BANDS) - 1)
        length = np.log(np.clip(rows, MAX_ROWS / 8, MAX_ROWS) / MAX_ROWS) + 1
        width = np.log(min(columns, 128)) - 2
        self._shape = [1, length, rows >= MAX_ROWS, width, 4 / columns - 1]

    def add(self, kind: int, missing_band: int) -> None:
        self._size += 1
        self._kinds[kind] += 1
        self._resembling += self._palette.resemblance[kind]
        self._missing[missing_band] += 1

    def for_kind(self) -> Question:
        near = np.log((self._resembling + 0.1) / (self._size + 0.1))
        return self._context(), np.vstack([_repeats(self._kinds), near])

    def for_missing(self, kind: int) -> Question:
        return np.append(self._context(), self._palette.traits[kind]), _repeats(self._missing)

    def for_correlation(self, numeric_kinds: Sequence[int], options: int) -> Question:
        count = len(numeric_kinds)
        many = [count == 2, count == 3, np.log(min(count, 64)) - 1, count / self._size]
        pairs = self._palette.resemblance[numeric_kinds][..., numeric_kinds].sum(axis=(0, 2))
        alike = 2 * (pairs - count) / (count * (count - 1))
        traits = self._palette.traits[numeric_kinds].mean(axis=0)
        return np.concatenate([self._shape, many, alike, traits]), np.zeros((0, options))

    def _context(self) -> np.ndarray:
        so_far = max(self._size, 1)
        alike = self._resembling @ self._kinds / so_far**2
        incomplete = 1 - self._missing[0] / so_far
        place = [self._size / self._columns, self._size == 0, 1 / so_far, incomplete]
        traits = self._kinds @ self._palette.traits / so_far
        return np.concatenate([self._shape, place, alike, traits])


def _repeats(counts: np.ndarray) -> np.ndarray:
    return np.array([np.log1p(counts), counts > 0])
