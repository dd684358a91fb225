"""Checking and scaling the arrays that both measures take."""

import numpy as np
from numpy.typing import ArrayLike

from tabgap.errors import TabgapError


def feature_arrays(a: ArrayLike, b: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    a, b = np.asarray(a, dtype=float), np.asarray(b, dtype=float)
    if a.ndim != 2 or b.ndim != 2 or a.shape[1] != b.shape[1] or not a.shape[1]:
        raise TabgapError(
            f"a and b must be 2-D with the same features, but have shapes {a.shape} and {b.shape}"
        )
    if not (np.isfinite(a).all() and np.isfinite(b).all()):
        raise TabgapError("features must be finite, but some are NaN or infinite")
    return a, b


def family_labels(families: ArrayLike | None, size: int, side: str) -> np.ndarray:
    """A label a sample. Without `families`, each sample is a family of its own."""
    if families is None:
        return np.array([f"\0{side}{position:09}" for position in range(size)], dtype=object)
    labels = np.array([str(family) for family in np.asarray(families)], dtype=object)
    if len(labels) != size:
        raise TabgapError(f"families_{side} has {len(labels)} labels for {size} samples")
    return labels


def codes(labels: np.ndarray) -> np.ndarray:
    return np.unique(labels, return_inverse=True)[1].astype(np.int32)


def scaled_by(reference: np.ndarray, *arrays: np.ndarray) -> list[np.ndarray]:
    """Each array, with the reference's range mapped to [0, 1]. A zero range counts as 1."""
    low = reference.min(axis=0)
    span = reference.max(axis=0) - low
    # Rounding leaves a range of about 1e-16 where there is none, and must not be blown up.
    span[span <= 1e-12 * np.abs(low)] = 1
    return [(array - low) / span for array in arrays]
