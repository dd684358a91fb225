"""What every format's reader hands on: named columns whose text is not yet understood."""

from collections.abc import Sequence
from dataclasses import dataclass

from tabgap.tables.reading.reservoir import Held


@dataclass(frozen=True)
class Cells:
    """Rows that hold a value, under the file's own names, which may be blank or repeated."""

    names: Sequence[str]
    held: Held
    delimiter: str = ","
    """Hints at the decimal mark. Formats without a delimiter count as having a comma."""
    notes: Sequence[str] = ()
    """How the file was read, for `tabgap inspect`."""


def distinct_names(names: Sequence[str]) -> list[str]:
    """As pandas gives them, so that a saved index is `Unnamed: 0`.

    >>> distinct_names(["", "polls ", "polls"])
    ['Unnamed: 0', 'polls', 'polls.1']
    """
    repeats: dict[str, int] = {}
    for position, given in enumerate(names):
        name = stem = " ".join(given.split()) or f"Unnamed: {position}"
        while name in repeats:
            repeats[stem] += 1
            name = f"{stem}.{repeats[stem]}"
        repeats[name] = 0
    return list(repeats)
