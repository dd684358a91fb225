"""The settings that settle what a file leaves open."""

import codecs
from collections.abc import Iterable, Sequence
from typing import Any, Literal, Self, TypedDict

from pydantic import Field, NonNegativeInt, field_validator

from tabgap.settings import Settings, explained


class ReadKeywords(TypedDict, total=False):
    """The fields of `ReadOptions`, as editors and type checkers see them on `read_table`."""

    encoding: str | None
    delimiter: str | None
    quote: Literal['"', "'", ""] | None
    skip_rows: int
    header: bool | None
    sheet: str | None
    decimal: Literal[".", ","] | None
    mixed: Literal["numbers", "text"] | None
    missing: Sequence[str | float]
    not_missing: Sequence[str]
    text_columns: Sequence[str | int]


class ReadOptions(Settings):
    """Keywords of `read_table`, and keys of a `folder` corpus. Most files need none."""

    encoding: str | None = None
    """The text encoding, such as `cp1251`. Unset: UTF-8, UTF-16, UTF-32 or cp1252, as detected."""
    delimiter: str | None = Field(default=None, pattern=r"^[^\r\n\"']$")
    """The character between fields. Unset: a comma, semicolon, tab or bar, as detected, or in a
    `.txt` file of numbers or quoted text, spaces."""
    quote: Literal['"', "'", ""] | None = None
    """The character around a field, or `""` if quotes are part of the text. Unset: detected."""
    skip_rows: NonNegativeInt = 0
    """Rows to leave out at the top of a text file or sheet, before the header is looked for."""
    header: bool | None = None
    """Whether the first row after `skip_rows` holds the column names. Unset: detected."""
    sheet: str | None = None
    """The name of the workbook's sheet to read. Unset: the first that holds a table."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, wherever a column's own numbers do not show it."""
    mixed: Literal["numbers", "text"] | None = None
    """What a column of mostly numbers and varied text is. As `numbers`, its text is missing."""
    missing: tuple[str, ...] = ()
    """More spellings of a missing value, such as `-999`."""
    not_missing: tuple[str, ...] = ()
    """Usual spellings of a missing value that are real values here, such as `NA` for Namibia."""
    text_columns: tuple[str, ...] = ()
    """Names of columns that hold labels, even if they look like numbers."""

    @classmethod
    def checked(cls, given: dict[str, Any]) -> Self:
        with explained():
            return cls.model_validate(given)

    @classmethod
    def from_words(cls, words: Iterable[str]) -> Self:
        """From `key=value` words. A list's key is given once for each item."""
        given: dict[str, Any] = {}
        for key, _, value in (word.partition("=") for word in words):
            is_list = key in cls.model_fields and cls.model_fields[key].default == ()
            given[key] = [*given.get(key, []), value] if is_list else value
        return cls.checked(given)

    @field_validator("missing", "not_missing", "text_columns", mode="before")
    @classmethod
    def _as_text(cls, given: Any) -> Any:
        """YAML makes numbers of -999 and of a column named 2020."""
        return [str(item) for item in given] if isinstance(given, list | tuple) else given

    @field_validator("encoding")
    @classmethod
    def _is_known(cls, name: str | None) -> str | None:
        try:
            return name and codecs.lookup(name).name
        except LookupError as error:
            raise ValueError(str(error)) from None
