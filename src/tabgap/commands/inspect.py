"""`tabgap inspect`: how a file is read."""

from math import inf, nan
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tabgap.errors import TabgapError

if TYPE_CHECKING:
    import pandas as pd


def inspect(
    file: Annotated[Path, typer.Argument(help="A table file, or a member as in all.zip/one.csv.")],
    setting: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="A reading setting, such as decimal=, or header=no."
        ),
    ] = None,
) -> None:
    """Show how a file is read: what was left out or converted, and each column's type.

    κ is a column's distinct values over its rows.
    """
    from tabgap.tables.reading import read_path
    from tabgap.tables.reading.options import ReadOptions
    from tabgap.tables.table import MAX_ROWS

    try:
        frame, reading = read_path(file, ReadOptions.from_words(setting or []), MAX_ROWS)
    except TabgapError as error:
        typer.echo(_printable(str(error)), err=True)
        raise typer.Exit(1) from None
    rows, columns = frame.shape
    cut = f", of which features use {rows} rows" if rows < reading.total_rows else ""
    lines = [f"{file}: {reading.total_rows:,} rows × {columns:,} columns{cut}"]
    lines += [f"  {note}" for note in reading.notes]
    lines += map(_change_line, frame.attrs["changes"])
    for line in [*lines, "", *_column_lines(frame)]:
        typer.echo(_printable(line))


def _change_line(change: dict) -> str:
    column = f"{change['column']!r}: " if change["column"] else ""
    example = f", such as {change['example']!r}" if change["example"] else ""
    return f"  {column}{change['change']} ({change['count']:,}×{example})"


def _column_lines(frame: "pd.DataFrame") -> list[str]:
    from tabgap.features.profile import FeatureSettings, Profile
    from tabgap.tables.table import Table, without_row_counters

    lines = [f"{'type':<12}{'holds':<9}{'κ':>6}{'missing':>9}  column"]
    counters = frame.shape[1] - without_row_counters(frame).shape[1]
    for position, (name, column) in enumerate(frame.items()):
        table = Table.from_frame(column.to_frame())
        if position < counters or not table.columns:
            why = "no value" if column.replace([inf, -inf], nan).isna().all() else "a saved index"
            lines.append(f"{'left out':<12}{why:<24}  {name}")
            continue
        profile = Profile(table, FeatureSettings())
        kind = "numeric" if profile.is_numeric[0] else "categorical"
        holds = "numbers" if table.holds_numbers[0] else "labels"
        kappa, missing = profile.distinct[0] / table.rows, 1 - profile.counts[0] / table.rows
        lines.append(f"{kind:<12}{holds:<9}{kappa:>6.3f}{missing:>9.1%}  {name}")
    return lines


def _printable(text: str) -> str:
    """So that a name cannot send commands to the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
