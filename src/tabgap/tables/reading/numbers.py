"""One cell as a number, however it is dressed."""

import re
from typing import NamedTuple

_LONGEST = 60
_PLAIN_SIGNS = str.maketrans("−–－．，’\u00a0\u202f\u2009", "---.,'   ")  # noqa: RUF001
_PARTS = re.compile(r"(\D*?)([.,]?\d(?:[\d.,' ]*\d)?\.?)([eE][-+]?\d+)?(.*)")
_DRESS = re.compile(
    r"(?:\b[A-Z]{1,2})?\$|[¢£¥฿₠-₿%‰ ]|,-$|[*†‡]+$|(?:\[\w{1,3}\])+$"
    r"""|^'|^="|"$"""  # what keeps a spreadsheet from taking a number for one
    r"|\b(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|BRL|SEK|NOK|DKK|PLN|Rs|kr|zł|Kč)\b\.?"
)
_SIGNS = {"|": 1, "+|": 1, "-|": -1, "|-": -1, "(|)": -1}
_UNIT = re.compile(r" [^\W\d][^\d,;]{0,11}|[kmµ]?g|[kcmµ]?m[²³]?|m?[ls]|lbs?|[KMG]B| ?°[CF]?")
_ACCOUNTING_ZERO = re.compile(r"[$£¥€] *-|- *€")
_INFINITY = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE | re.ASCII)


def _grammar(decimal: str, thousands: str) -> re.Pattern[str]:
    western = rf"[1-9]\d{{0,2}}([{thousands}' ])\d{{3}}(?:\1\d{{3}})*"
    indian = rf"[1-9]\d?(?:[{thousands}]\d\d)+[{thousands}]\d{{3}}" if thousands == "," else "(?!)"
    return re.compile(rf"(?:{western}|{indian}|\d*)(?:[{decimal}]\d*)?")


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}
_TO_PYTHON = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}


class Number(NamedTuple):
    """A cell's value under each decimal mark, or None under one that cannot spell it."""

    with_point: float | None
    with_comma: float | None
    unit: str = ""

    @property
    def shown_mark(self) -> str | None:
        """The decimal mark, if only one fits."""
        return "," if self.with_point is None else "." if self.with_comma is None else None

    @property
    def is_ambiguous(self) -> bool:
        return not self.shown_mark and self.with_point != self.with_comma

    def value(self, decimal: str) -> float | None:
        return self.with_point if (self.shown_mark or decimal) == "." else self.with_comma


def parse_number(cell: str) -> Number | None:
    """
    >>> parse_number("($1,234.50)")
    Number(with_point=-1234.5, with_comma=None, unit='')
    >>> parse_number("1.234 kg")
    Number(with_point=1.234, with_comma=1234.0, unit='kg')
    """
    if len(cell) > _LONGEST:
        return None
    cell = cell.translate(_PLAIN_SIGNS)
    if not (parts := _PARTS.fullmatch(cell)):
        if _ACCOUNTING_ZERO.fullmatch(cell):
            return Number(0.0, 0.0)
        return Number(float(cell), float(cell)) if _INFINITY.fullmatch(cell) else None
    before, digits, exponent, after = parts.groups("")
    unit = ""
    if _UNIT.fullmatch(after) and _DRESS.sub("", after):
        unit, after = after.strip(), ""
    sign = _SIGNS.get(f"{_DRESS.sub('', before)}|{_DRESS.sub('', after)}")
    if sign is None:
        return None
    point, comma = (
        sign * float(digits.translate(_TO_PYTHON[mark]) + exponent)
        if _GRAMMARS[mark].fullmatch(digits)
        else None
        for mark in ".,"
    )
    return None if point is None and comma is None else Number(point, comma, unit)


def spell_float(number: float) -> str:
    """A stored number as a cell, in a way that cannot be taken for thousands."""
    text = repr(number)
    return f"{text}0" if text[-4:-3] == "." and "e" not in text else text
