"""An entry for what is known to be unusable before anything is loaded."""

from functools import partial
from typing import NoReturn

from tabgap.errors import UnusableTable
from tabgap.tables.source import Entry


def skipped(id: str, reason: str) -> Entry:
    """An entry that the corpus counts as found, and lists with `reason`."""
    return Entry(id, partial(_refuse, reason))


def _refuse(reason: str) -> NoReturn:
    raise UnusableTable(reason)
