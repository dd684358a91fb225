"""The spellings of a missing value."""

from contextlib import suppress
from string import ascii_lowercase

from tabgap.tables.reading.options import ReadOptions

_ANYWHERE = r"""
    NA na N/A n/a N/a N.A. n.a. <NA> NaN nan NAN -nan NaT NULL null Null <null> (null) [NULL] \N
    ? . .. ... - -- --- – — − #N/A #NA #NULL! #DIV/0! #VALUE! #REF! #NAME? #NUM! #NV #WERT!
"""
# The second line is the shorthand of statistical offices for a value that is withheld or absent.
_AMONG_NUMBERS = """
    None none NONE missing Missing MISSING nil Nil NIL unknown Unknown UNKNOWN * **
    : [c] [x] [z] [u] (D) (S) (X) (N) (NA)
"""
_STATA = [f".{letter}" for letter in ascii_lowercase]


def marks(options: ReadOptions) -> frozenset[str]:
    """What is missing in any column."""
    return frozenset({"", *_ANYWHERE.split(), *options.missing} - set(options.not_missing))


def number_marks(options: ReadOptions) -> frozenset[str]:
    """What is missing among numbers, but may be a label among text, as `None` is for a garage."""
    return frozenset([*_AMONG_NUMBERS.split(), *_STATA]) - set(options.not_missing)


def sentinels(options: ReadOptions) -> list[float]:
    """The user's spellings that are numbers, for -999 is also saved as -999.0."""
    numbers = []
    for spelling in options.missing:
        with suppress(ValueError):
            numbers.append(float(spelling))
    return numbers
