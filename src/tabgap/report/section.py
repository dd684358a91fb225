"""One target's part of the report, as blocks that the page's template shows.

A target's module, `tabgap.report.<target>`, has a `TITLE` and a `build(section, ...)`.
"""

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from tabgap import stored
from tabgap.gap.verdict import Row, with_interval
from tabgap.report.page import table_block

# Reordered, so that the orange and the vermilion do not both fall to the first few corpora.
PALETTE = [sns.color_palette("colorblind")[at] for at in (0, 1, 2, 4, 9, 3, 7, 5, 8, 6)]
NEUTRAL = "0.35"
PAGE_WIDTH = 10.0
"""Inches."""


class Section:
    """Collects plain text, tables and figures. The template escapes all of it."""

    def __init__(self, inputs: Mapping[str, Any], corpora: Sequence[str], figures: Path) -> None:
        self.inputs = inputs
        self.answers: list[str] = []
        self.blocks: list[dict[str, Any]] = []
        self._figures = figures
        figures.mkdir(parents=True, exist_ok=True)
        self._colours: dict[str, Any] = {}
        for name in corpora:
            self.colour(name.partition("@")[0])
        sns.set_theme("paper", "whitegrid", "colorblind", font_scale=1.05)
        matplotlib.rcParams.update({"pdf.fonttype": 42, "grid.color": "0.92"})

    def colour(self, corpus: str) -> Any:
        """One colour a corpus, in the order in which the section meets them."""
        return self._colours.setdefault(corpus, PALETTE[len(self._colours) % len(PALETTE)])

    def read(self, name: str) -> pd.DataFrame:
        return stored.read_frame(self.inputs[name])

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
