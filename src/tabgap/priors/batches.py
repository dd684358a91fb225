"""Tables out of the padded batches that pre-training code passes around."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from tabgap.errors import TabgapError
from tabgap.priors.prior import as_frame


def unbatch(batch: Any) -> Iterator[pd.DataFrame]:
    """From tabicl's (X, y, d, seq_lens, ...), a bare (X, y), or a dict with x and y."""
    if isinstance(batch, pd.DataFrame):
        yield batch
        return
    if isinstance(batch, Mapping):
        features = batch.get("X", batch.get("x"))
        batch = features, batch.get("y"), batch.get("d"), batch.get("seq_lens")
    if not isinstance(batch, tuple | list) or len(batch) < 2 or any(x is None for x in batch[:2]):
        raise TabgapError(
            "a batch should be (X, y, d, seq_lens, ...), (X, y), or a dict of x and y"
        )
    features, targets, widths, lengths = (*batch, None, None)[:4]
    for at, (table, target) in enumerate(zip(_split(features), _split(targets), strict=True)):
        width, length = (None if each is None else int(each[at]) for each in (widths, lengths))
        yield unpadded(table, target, width, length)


def unpadded(features: Any, target: Any, width: int | None, length: int | None) -> pd.DataFrame:
    """One table, less its padding.

    Trailing columns of zeros go even within `width`: some writers store their batch's widest.
    """
    features, target = _as_array(features), _as_array(target).ravel()
    if features.ndim != 2 or len(features) != len(target):
        raise TabgapError(
            f"a batch should be tables × rows × features, with a target a row, but one table has "
            f"shape {features.shape} and {len(target)} targets"
        )
    features, target = features[:length, :width], target[:length]
    features = features[:, : len(np.trim_zeros(features.any(axis=0), "b"))]
    return as_frame(features, target)


def _split(tensor: Any) -> Any:
    if getattr(tensor, "is_nested", False):
        return tensor.unbind()
    return tensor


def _as_array(tensor: Any) -> np.ndarray:
    return np.asarray(tensor.detach().cpu().double() if hasattr(tensor, "detach") else tensor)
