"""The paper's five feature sets. Each function gives one row a sample."""

import numpy as np

from tabgap.features.profile import EDGE, FeatureSettings, Profile


def _mean_and_sd(values: np.ndarray) -> tuple[float, float]:
    if not len(values):
        return 0.0, 0.0
    mean = values.sum() / len(values)
    centred = values - mean
    return mean, (centred @ centred / len(values)) ** 0.5


def scalars(profile: Profile) -> np.ndarray:
    cells = profile.table.cells
    if not cells.size:
        return np.zeros((1, 9))
    skewness, kurtosis = profile.moments
    strength = np.abs(profile.correlations)
    strong = np.count_nonzero(strength > profile.settings.strong_correlation + EDGE)
    values = [
        1 - len(skewness) / len(cells),
        1 - profile.counts.sum() / cells.size,
        *_mean_and_sd(skewness),
        *_mean_and_sd(kurtosis),
        *_mean_and_sd(strength),
        strong / max(len(strength), 1),
    ]
    return np.array([values])


def scalars_names(settings: FeatureSettings) -> list[str]:
    spreads = [
        f"{name}_{stat}" for name in ("skewness", "kurtosis", "abs_r") for stat in ("mean", "sd")
    ]
    return ["categorical_share", "missing_share", *spreads, "strong_r_share"]


def histograms(profile: Profile) -> np.ndarray:
    bins = profile.settings.table_bins
    if not profile.table.cells.size:
        return np.zeros((1, 2 * bins))
    curves = profile.curves
    mean = curves.sum(axis=0) / len(curves)
    sd = np.sqrt(((curves - mean) ** 2).sum(axis=0) / len(curves))
    return np.concatenate([mean, sd])[None]


def histograms_names(settings: FeatureSettings) -> list[str]:
    return _numbered("curve_mean", settings.table_bins) + _numbered("curve_sd", settings.table_bins)


def full(profile: Profile) -> np.ndarray:
    return np.concatenate(
        [[[profile.table.columns]], scalars(profile), histograms(profile)], axis=1
    )


def full_names(settings: FeatureSettings) -> list[str]:
    return ["columns", *scalars_names(settings), *histograms_names(settings)]


def col_hists(profile: Profile) -> np.ndarray:
    return profile.numeric_curves(profile.settings.column_bins)


def col_hists_names(settings: FeatureSettings) -> list[str]:
    return _numbered("column_curve", settings.column_bins)


def corr_hists(profile: Profile) -> np.ndarray:
    bins = profile.settings.correlation_bins
    r = profile.correlations
    if not len(r):
        return np.empty((0, bins))
    in_bin = np.minimum(bins * (r + 1) / 2 + EDGE, bins - 1).astype(np.intp)
    return (np.bincount(in_bin, minlength=bins).cumsum() / len(r))[None]


def corr_hists_names(settings: FeatureSettings) -> list[str]:
    return _numbered("r_curve", settings.correlation_bins)


def _numbered(stem: str, bins: int) -> list[str]:
    return [f"{stem}_{position:02}" for position in range(bins)]
