"""Tie a results folder to Snakemake's records of how its files were made.

Without those records, Snakemake takes any file that exists for up to date.
"""

import secrets
from collections.abc import Iterable
from pathlib import Path

from tabgap import fingerprint, stored

_MARK = ".made-with"


def mark(results: Path, state: Path) -> None:
    """Note that `state`, Snakemake's own folder, holds the records of `results`."""
    if not (results / _MARK).exists():
        token = secrets.token_hex(8)
        _record(results, state, token).touch()
        stored.write_text(token, results / _MARK)


def not_ours(results: Path, outputs: Iterable[str]) -> list[str]:
    """Those of the workflow's paths that are taken, in a folder that it has never written to."""
    return [] if (results / _MARK).exists() else [path for path in outputs if Path(path).exists()]


def has_lost_its_records(results: Path, state: Path) -> bool:
    marked = results / _MARK
    return marked.exists() and not _record(results, state, marked.read_text()).exists()


def _record(results: Path, state: Path, token: str) -> Path:
    # Snakemake's records go by path, so a renamed folder has lost them too.
    return state / f"tabgap-{fingerprint.of_values(str(results), token)}"
