"""Downloads through Kaggle's own client, with a receipt for each data set that is settled."""

import os
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from tabgap import stored
from tabgap.errors import TabgapError, UnusableTable
from tabgap.parallel import Failure, attempt_each

PAUSES = (0, 5, 30)
"""Seconds to wait before each try at the data sets still missing."""
_CONNECTIONS = 4
_HOW_TO = (
    "Create a token at https://www.kaggle.com/settings, "
    "then set KAGGLE_API_TOKEN or save it as ~/.kaggle/access_token."
)


def download_datasets(handles: Sequence[str], folder: Path, timeout: float) -> None:
    """Fetch each `owner/slug`. One that Kaggle no longer offers is recorded with the reason."""
    from kagglehub.config import get_kaggle_credentials

    waiting = {handle: "" for handle in handles if not _receipt(handle, folder).exists()}
    if waiting and not get_kaggle_credentials():
        raise TabgapError(f"Kaggle's data sets need a token. {_HOW_TO}")
    refused = {}
    for pause in PAUSES:
        if not waiting:
            break
        time.sleep(pause)
        # In worker processes, because the client waits for an answer without any time limit.
        outcomes = attempt_each(partial(_fetch, folder), list(waiting), _CONNECTIONS, timeout)
        for handle, outcome in zip(list(waiting), outcomes, strict=True):
            if isinstance(outcome, Path):
                receipt = {"folder": os.path.relpath(outcome, folder)}
                stored.write_json(receipt, _receipt(handle, folder))
            elif outcome == 401:
                raise TabgapError(f"Kaggle does not take the token. {_HOW_TO}")
            elif outcome in (403, 404):
                refused[handle] = f"gone from Kaggle, or private (HTTP {outcome})"
            else:
                waiting[handle] = (
                    outcome.reason if isinstance(outcome, Failure) else f"HTTP {outcome}"
                )
                continue
            del waiting[handle]

    if waiting:
        handle, reason = next(iter(waiting.items()))
        raise TabgapError(
            f"{len(waiting)} of {len(handles)} Kaggle downloads failed {len(PAUSES)} times, such "
            f"as {handle} ({reason}). Run again to go on from where it stopped."
        )
    # Recorded last, and only if few, so that a blocked account is not taken for lost data sets.
    if len(refused) > len(handles) / 2:
        raise TabgapError(
            f"Kaggle refused {len(refused)} of {len(handles)} data sets, so the token or the "
            f"network is likely at fault. {_HOW_TO}"
        )
    for handle, reason in refused.items():
        stored.write_json({"reason": reason}, _receipt(handle, folder))


def downloaded(handle: str, folder: Path) -> Path | str:
    """The folder of a data set's files, or the reason why there is none."""
    if not _receipt(handle, folder).exists():
        raise TabgapError(f"the download of {handle} into {folder} has not finished")
    receipt = stored.read_json(_receipt(handle, folder))
    return receipt.get("reason") or folder / receipt["folder"]


def _receipt(handle: str, folder: Path) -> Path:
    return folder / "receipts" / f"{handle}.json"


def _fetch(folder: Path, handle: str) -> Path | int:
    """The folder that the client filled, or the HTTP status that stopped it."""
    import kagglehub

    # Only in its cache does the client resume a partial archive; it refuses one in `output_dir`.
    os.environ["KAGGLEHUB_CACHE"] = str(folder.absolute())
    try:
        return Path(kagglehub.dataset_download(handle))
    except Exception as error:
        response = getattr(error, "response", None)
        if response is not None and response.status_code >= 400:
            return response.status_code
        # The client's own message can hold a signed address.
        raise UnusableTable(getattr(error, "strerror", None) or type(error).__name__) from None
