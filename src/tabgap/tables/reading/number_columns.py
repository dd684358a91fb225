"""Whether a column of text holds numbers, and what it shows of its decimal mark."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabgap.errors import UnusableTable
from tabgap.tables.reading.numbers import Number, parse_number
from tabgap.tables.reading.options import ReadOptions

_STRAY_SHARE = 0.05
_GLANCE = 300
_CODE = re.compile(r"(?=.{0,40}\d)\w[\w./|-]{0,40}$")  # such as 16a or 1828-00
_FLAG = re.compile(r"[bdepu]{0,3}")  # Eurostat's, as in "12.3 p" for provisional
_FEW_MARKS = 3
# A letter right before the digits makes a code, as in E80.5.
_WRAPPED = re.compile(r"(\D{0,20}?)(?<![A-Za-z])-?\d[\d,]*[.,]\d+(?:[A-Za-z][-+]\d+)?(\D{0,20})")
_FEW_WRAPPINGS, _MANY_VALUES = 6, 30


@dataclass(frozen=True)
class NumberColumn:
    """Cells that hold numbers, whose values may still hang on the decimal mark."""

    cells: pa.Array
    mark: str | None
    """The decimal mark that the cells show."""
    ambiguous: str | None
    """A cell that reads two ways, such as 1.234."""
    parsed: dict[str, Number] | None = None
    """By spelling. None if every cell is a plain number."""
    strays: Counter[str] = field(default_factory=Counter)
    """The cells that are no number."""

    def values(self, decimal: str) -> pa.Array:
        if self.parsed is None and (decimal == "." or not self.ambiguous):
            if not self.mark and not self.ambiguous:
                with suppress(pa.ArrowInvalid):
                    return self.cells.cast(pa.int64())
            return self.cells.cast(pa.float64())
        coded = self.cells.dictionary_encode()
        parse = parse_number if self.parsed is None else self.parsed.get
        numbers = map(parse, coded.dictionary.to_pylist())
        values = [number and number.value(decimal) for number in numbers]
        return pa.array(values, pa.float64()).take(coded.indices)

    def spells_a_value_twice(self) -> bool:
        """Labels such as 1,1 and 1,10 do. A program that writes numbers does not."""
        values = [number.with_comma for number in (self.parsed or {}).values()]
        return len(set(values)) < len(values)


def find_numbers(name: str, cells: pa.Array, options: ReadOptions) -> NumberColumn | None:
    """None for a column of text. Missing cells must be null."""
    present = cells.drop_null()
    glance = present.take(np.linspace(0, len(present) - 1, min(_GLANCE, len(present)), dtype=int))
    try:
        glance.cast(pa.float64())  # a cast that fails is slow, so try a few cells first
        present.cast(pa.float64())
    except pa.ArrowInvalid:
        if not any(map(parse_number, set(glance.to_pylist()))):
            return None
        return _dressed(name, cells, options)
    return _plain(cells)


def refuse_wrapped_numbers(name: str, cells: pa.Array) -> None:
    """For a column of text. Varied fractions in a few wrappings, as 2.50 DR, may be a measure."""
    distinct = cells.drop_null().unique()
    if len(distinct) <= max(_MANY_VALUES, 0.2 * len(cells)):
        return
    found = [_WRAPPED.fullmatch(cell) for cell in distinct[:_GLANCE].to_pylist()]
    if all(found) and len({match.groups() for match in found if match}) <= _FEW_WRAPPINGS:
        raise UnusableTable(
            f"column {name!r} holds numbers with text around them, such as {distinct[0].as_py()!r};"
            " save them as plain numbers, or if they are labels, set `mixed` to text"
        )


def _plain(cells: pa.Array) -> NumberColumn:
    pointed = cells.filter(pc.match_substring(cells, "."))
    if not len(pointed):
        return NumberColumn(cells, None, None)
    if pc.all(pc.match_substring_regex(pointed, r"^[-+]?[1-9]\d{0,2}\.\d{3}$")).as_py():
        return NumberColumn(cells, None, pointed[0].as_py())
    return NumberColumn(cells, ".", None)


def _dressed(name: str, cells: pa.Array, options: ReadOptions) -> NumberColumn | None:
    counts = Counter(cells.drop_null().to_pylist())
    parsed = {cell: number for cell in counts if (number := parse_number(cell))}
    units: Counter[str] = Counter()
    for cell, number in parsed.items():
        units[number.unit] += counts[cell]
    unit = units.most_common(1)[0][0]
    kept = (unit, "") if unit else set(filter(_FLAG.fullmatch, units))
    parsed = {cell: number for cell, number in parsed.items() if number.unit in kept}
    strays = Counter({cell: count for cell, count in counts.items() if cell not in parsed})

    if unit and strays.total() > _STRAY_SHARE * counts.total():
        return None
    if strays and not _outweigh(name, parsed, strays, counts.total(), options):
        return None
    marks = Counter(number.shown_mark for number in parsed.values() if number.shown_mark)
    ambiguous = next((cell for cell, number in parsed.items() if number.is_ambiguous), None)
    mark = marks.most_common(1)[0][0] if marks else None
    return NumberColumn(cells, mark, ambiguous, parsed, strays)


def _outweigh(
    name: str, numbers: dict[str, Number], strays: Counter[str], cells: int, options: ReadOptions
) -> bool:
    """Whether the strays are gaps among numbers, and not labels beside numbered labels."""
    if strays.total() == 1 and cells >= 4:
        return True
    has_fractions = any((number.value(".") or 0) % 1 for number in numbers.values())
    if len(numbers) <= (3 if has_fractions else min(30, max(10, 0.2 * cells))):
        return False  # few codes, as chromosomes 1 to 22 beside X and Y
    # A word or two, however frequent, is this file's own mark for missing, as "withheld" is.
    words = [count for cell, count in strays.most_common(2) if not any(map(str.isdigit, cell))]
    share = 1 - strays.total() / cells
    if strays.total() - sum(words) <= _STRAY_SHARE * (cells - sum(words)):
        return True
    are_codes = not has_fractions and 2 * sum(map(bool, map(_CODE.match, strays))) > len(strays)
    # Varied numbers beside one or two such as "<0.5" may be censored, however few they are.
    is_text = share < (0.5 if has_fractions else 0.8) and len(strays) > _FEW_MARKS
    if are_codes or is_text:
        return False
    if options.mixed is None:
        raise UnusableTable(
            f"column {name!r} is {share:.0%} numbers, but also holds text such as "
            f"{next(iter(strays))[:40]!r}; set `mixed` to numbers or text"
        )
    return options.mixed == "numbers"
