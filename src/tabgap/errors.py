"""Errors whose message alone tells a user what to do."""

from collections.abc import Iterable
from difflib import get_close_matches


class TabgapError(ValueError):
    """A fault in the input or the settings. The workflow shows it without a traceback."""


class UnusableTable(TabgapError):
    """One table cannot be used. A corpus lists it with this reason and goes on."""


class TooFewTables(TabgapError):
    """A comparison would rest on too little evidence."""


def suggest(word: object, choices: Iterable[str]) -> str:
    """The likely fix for a misspelt name.

    >>> suggest("sedes", ["seeds", "pairs"])
    "did you mean 'seeds'?"
    """
    names = sorted(choices)
    if close := get_close_matches(str(word), names, n=1):
        return f"did you mean {close[0]!r}?"
    names = names if len(names) <= 40 else [*names[:5], f"and {len(names) - 5:,} more"]
    return f"choose from {', '.join(names)}" if names else "none is accepted here"


def describe(error: BaseException) -> str:
    """An exception as one line, for a table of failures."""
    message = " ".join(str(error).split())
    return message if isinstance(error, TabgapError) else f"{type(error).__name__}: {message}"
