"""The paper's figures (arXiv:2605.06343), under `full` features at 1,000 tables a side."""

from collections.abc import Mapping

import pandas as pd

from tabgap.report.words import header_for

_PAIRS = {
    ("TabICL", "T4"): ("0.9997", "0.088", "0.988"),
    ("TabICL", "TabFM"): ("0.9972", "0.160", "0.978"),
    ("T4", "TabFM"): ("0.9133", "0.975", "0.830"),
}
_SELF = ("0.498 to 0.501", "0.94", "0.96")
SEARCHES = (
    "Published, against T4: the grid's best scores AUC 0.9989, recall 0.063 and precision 0.996 "
    "at n = 1,000, and the best joint-score run 0.997, 0.218 and 0.978. The lowest AUC within "
    "the grid was 0.958."
)


def beside_published(full: pd.DataFrame, roles: Mapping[str, str]) -> pd.DataFrame:
    """The comparisons that the paper also made, with both sets of figures."""
    rows = []
    for row in full.to_dict("records"):
        a, b = roles.get(row["a"], ""), roles.get(row["b"], "")
        figures = _SELF if row["a"] == row["b"] else _PAIRS.get((a, b))
        if a and figures:
            entry = {"A": row["a"], "B": row["b"], "in the paper": f"{a}, {b}", "n": row["n"]}
            for name, figure in zip(("auc", "recall", "precision"), figures, strict=True):
                entry |= {name: row[name], f"published {header_for(name)}": figure}
            rows.append(entry)
    return pd.DataFrame(rows)
