"""One target's part of the report, as blocks that the page's template shows.

A target's module, `tabgap.report.<target>`, has a `TITLE` and a `build(section)`.
"""

import base64
from collections.abc import Mapping
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from tabgap import stored
from tabgap.config import Config
from tabgap.gap.verdict import Row, with_interval

# Reordered, so that the orange and the vermilion do not both fall to the first few corpora.
PALETTE = [sns.color_palette("colorblind")[at] for at in (0, 1, 2, 4, 9, 3, 7, 5, 8, 6)]
NEUTRAL = "0.35"
PAGE_WIDTH = 10.0
"""Inches."""


class Section:
    """Collects plain text, tables and figures. The template escapes all of it."""

    def __init__(self, config: Config, inputs: Mapping[str, Any], figures: Path) -> None:
        self.config = config
        self.inputs = inputs
        self.answers: list[str] = []
        self.blocks: list[dict[str, Any]] = []
        self._figures = figures
        figures.mkdir(parents=True, exist_ok=True)
        names = dict.fromkeys([*config.paired_corpora(), *config.ranking.priors, *config.corpora])
        self.colours = {name: PALETTE[at % len(PALETTE)] for at, name in enumerate(names)}
        """One colour a corpus, the same in every section."""
        sns.set_theme("paper", "whitegrid", "colorblind", font_scale=1.05)
        matplotlib.rcParams.update({"pdf.fonttype": 42, "grid.color": "0.92"})

    def read(self, name: str) -> pd.DataFrame:
        """The input of that name: a Parquet file, or a result table's (CSV, Parquet)."""
        paths = self.inputs[name]
        return stored.read_frame(paths if isinstance(paths, str) else paths[-1])

    def answer(self, sentence: str) -> None:
        """A finding for the top of the page."""
        self.answers.append(sentence)

    def heading(self, text: str) -> None:
        self.blocks.append({"kind": "heading", "text": text})

    def text(self, text: str) -> None:
        self.blocks.append({"kind": "text", "text": text})

    def table(self, frame: pd.DataFrame, caption: str = "", folded: bool = False) -> None:
        """Floats get three decimals. A `folded` table opens when its caption is clicked."""
        self.blocks.append(table_block(frame, caption, folded))

    def figure(self, name: str, figure: Figure, caption: str) -> None:
        """Show the figure, and save it as PNG and PDF, with its caption beside them."""
        png = self._figures / f"{name}.png"
        figure.savefig(png, dpi=130)
        figure.set_layout_engine("none")  # laid out once is enough
        figure.savefig(png.with_suffix(".pdf"), dpi=200, metadata={"CreationDate": None})
        stored.write_text(caption, png.with_suffix(".txt"))
        image = base64.b64encode(png.read_bytes()).decode()
        self.blocks.append({"kind": "figure", "png": image, "caption": caption})


def panels(count: int, per_row: int = 2, height: float = 3.0, **shared: Any) -> tuple[Figure, list]:
    """A figure as wide as the page, with `count` axes in rows that are `height` inches tall."""
    columns = min(count, per_row)
    rows = -(-count // columns)
    width = PAGE_WIDTH if columns > 1 else 0.7 * PAGE_WIDTH
    figure = Figure((width, height * rows), layout="constrained")
    axes = list(np.ravel(figure.subplots(rows, columns, **shared)))
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def measures_shown(row: Row) -> dict[str, Any]:
    """A comparison's size and measures as cells, each measure with its interval."""
    shares = {name: with_interval(row, name) for name in ("reach", "recall", "precision")}
    return {"n": row["n"], "AUC": with_interval(row, "auc", 3), **shares}


def table_block(frame: pd.DataFrame, caption: str = "", folded: bool = False) -> dict[str, Any]:
    return {
        "kind": "table",
        "caption": caption,
        "folded": folded,
        "columns": [str(name) for name in frame.columns],
        "is_number": [dtype.kind in "iuf" for dtype in frame.dtypes],
        "rows": [[_cell(value) for value in row] for row in frame.itertuples(index=False)],
    }


def _cell(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{value:,}"
    if pd.isna(value):
        return "–"
    return f"{value:.3f}" if isinstance(value, Real) else str(value)
