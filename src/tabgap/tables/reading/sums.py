"""A first or last row that adds up the others, whatever its label or language."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from tabgap.tables.reading.reservoir import Held

_FEWEST_TERMS = 8
_ROUNDING = 0.001
_LOOSEST = 0.25


def without_sums(held: Held) -> tuple[Held, list[str]]:
    """`held` has typed columns. A note comes back for each row that is left out."""
    notes = []
    if _adds_up(held, -1):
        held = held.without_last(1)
        notes.append("the last row is the sum of the others, and is left out")
    if _adds_up(held, 0):
        # Where all rows are held, each moves up to the key that it has in a file without the sum.
        keys = held.keys[:-1] if len(held.keys) == held.total else held.keys[1:]
        held = replace(held, table=held.table.slice(1), keys=keys, total=held.total - 1)
        notes.append("the first row is the sum of the others, and is left out")
    return held, notes


def _adds_up(held: Held, row: int) -> bool:
    """In a third of its numbers at least, for the rest may be means, shares or a year."""
    if len(held.keys) <= _FEWEST_TERMS:
        return False
    stated = sums = 0
    for column in held.table.itercolumns():
        is_number = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
        if is_number and column[row].as_py():
            values = np.nan_to_num(column.to_numpy().astype(float), posinf=0, neginf=0)
            stated += 1
            sums += _is_sum(values[row], np.delete(values, row), held.total - 1)
    return sums >= max(stated / 3, 1)


def _is_sum(value: float, terms: np.ndarray, rows: int) -> bool:
    """`terms` is a sample of the column's `rows` other rows, or all of them."""
    # A doubling series, or a sparse count, would add up by chance.
    if abs(value) / 2 <= np.abs(terms).max() or np.count_nonzero(terms) < _FEWEST_TERMS:
        return False
    shares = terms / value
    error = rows * shares.std() * np.sqrt(1 / len(terms) - 1 / rows)
    return bool(abs(rows * shares.mean() - 1) <= min(_ROUNDING + 4 * error, _LOOSEST))
