"""One correlation, partial or plain, with its uncertainty."""

from dataclasses import dataclass

import numpy as np
from scipy import stats
from statsmodels.regression.linear_model import OLS

ALPHA = 0.05
POWER = 0.8
_CONSTANT = 1e-9  # a residual this small beside the values is rounding


@dataclass(frozen=True)
class Correlation:
    """Every figure is NaN where `reason` says why there is none."""

    n: int
    r: float = np.nan
    r_low: float = np.nan
    r_high: float = np.nan
    p: float = np.nan
    detectable_r: float = np.nan
    """The smallest true |r| that a test at `ALPHA` finds with `POWER`."""
    reason: str = ""


def pearson(x: np.ndarray, y: np.ndarray, controls: np.ndarray) -> Correlation:
    """r of what the columns of `controls`, of which there may be none, leave of x and y."""
    n = len(x)
    too_few = Correlation(n, reason="too few tasks")
    if n < 4:
        return too_few
    varied = controls[:, np.ptp(controls, axis=0) > 0]
    design = _basis(np.column_stack([np.ones(n), stats.zscore(varied)]))
    if (freedom := n - design.shape[1] - 1) < 2:
        return too_few
    left = [OLS(values, design).fit().resid for values in (x, y)]
    for name, values, residual in zip(("distance", "measure"), (x, y), left, strict=True):
        if residual.std() <= _CONSTANT * np.abs(values).max():
            beyond = " beyond what is controlled for" if np.ptp(values) else ""
            return Correlation(n, reason=f"the {name} does not vary{beyond}")

    r = float(np.corrcoef(*left)[0, 1])
    with np.errstate(divide="ignore"):  # r may be ±1
        p = 2 * stats.t.sf(abs(r) * np.sqrt(np.divide(freedom, 1 - r**2)), freedom)
        z, error = np.arctanh(r), (freedom - 1) ** -0.5
    critical = stats.norm.ppf(1 - ALPHA / 2)
    low, high = np.tanh([z - critical * error, z + critical * error])
    return Correlation(n, r, low, high, p, np.tanh((critical + stats.norm.ppf(POWER)) * error))


def spearman(x: np.ndarray, y: np.ndarray, controls: np.ndarray) -> Correlation:
    return pearson(*(stats.rankdata(values, axis=0) for values in (x, y, controls)))


def _basis(design: np.ndarray) -> np.ndarray:
    """Independent columns that span the same, so that a repeated control costs no freedom."""
    vectors, lengths, _ = np.linalg.svd(design, full_matrices=False)
    return vectors[:, lengths > _CONSTANT * lengths[0]]
