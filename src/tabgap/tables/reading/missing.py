"""The spellings of a missing value."""

from contextlib import suppress

from tabgap.tables.reading.options import ReadOptions

_ANYWHERE = r"""
    NA na N/A n/a N/a N.A. n.a. <NA> NaN nan NAN -nan NaT NULL null Null <null> (null) \N
    ? . .. ... - -- --- – — − #N/A #NA #NULL! #DIV/0! #VALUE! #REF! #NAME? #NUM! #NV #WERT!
"""
_AMONG_NUMBERS = "None none NONE missing Missing MISSING nil Nil NIL unknown Unknown UNKNOWN * **"


def marks(options: ReadOptions) -> frozenset[str]:
    """What is missing in any column."""
    return frozenset({"", *_ANYWHERE.split(), *options.missing} - set(options.not_missing))


def number_marks(options: ReadOptions) -> frozenset[str]:
    """What is missing among numbers, but may be a label among text, as `None` is for a garage."""
    return frozenset(_AMONG_NUMBERS.split()) - set(options.not_missing)


def sentinels(options: ReadOptions) -> list[float]:
    """The user's spellings that are numbers, for -999 is also saved as -999.0."""
    numbers = []
    for spelling in options.missing:
        with suppress(ValueError):
            numbers.append(float(spelling))
    return numbers
