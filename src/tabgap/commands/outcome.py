"""What `tabgap compare` prints."""

from pathlib import Path
from typing import Any

import pandas as pd

from tabgap import stored
from tabgap.gap.summary import joined
from tabgap.gap.verdict import CAVEAT, paired_verdict, verdict, with_interval


def _read(results: Path, name: str) -> pd.DataFrame:
    return stored.read_frame(results / "tables" / f"{name}.parquet")


def _common(results: Path) -> dict[str, Any]:
    corpora = _read(results, "corpora").to_dict("records")
    return {"caveat": CAVEAT, "corpora": corpora, "report": str(results / "report.html")}


def of_pair(results: Path, a: str, b: str) -> dict[str, Any]:
    rows = joined(_read(results, "auc"), _read(results, "coverage")).to_dict("records")
    full = {(row["a"], row["b"]): row for row in rows if row["feature_set"] == "full"}
    return {
        "verdict": verdict(full[a, b], full.get((b, b))),
        "results": rows,
        "not_compared": _read(results, "not_compared").to_dict("records"),
    } | _common(results)


def of_ranking(results: Path) -> dict[str, Any]:
    differences = _read(results, "differences").to_dict("records")
    auc, reach = ([row for row in differences if row["measure"] == of] for of in ("auc", "reach"))
    return {
        "verdict": "\n".join(map(paired_verdict, auc, reach)),
        "results": _read(results, "ranking").to_dict("records"),
        "differences": differences,
        "not_compared": _read(results, "not_ranked").to_dict("records"),
    } | _common(results)


def as_text(answer: dict[str, Any]) -> str:
    table = pd.DataFrame(
        {key: row[key] for key in ("a", "b", "feature_set", "prior", "against", "n") if key in row}
        | {"AUC": with_interval(row, "auc", 3), "reach": with_interval(row, "reach")}
        | {name: f"{row[name]:.2f}" for name in ("recall", "precision")}
        for row in answer["results"]
    )
    counts = [
        "{corpus}: {found} tables found, {used} used, {skipped} skipped".format(**row)
        for row in answer["corpora"]
    ]
    if any(row["skipped"] for row in answer["corpora"]):
        counts.append(f"The reasons are in {Path(answer['report']).parent}/tables/skipped.csv")
    if refused := answer.get("not_compared"):
        counts.append(f"{len(refused)} comparisons had too little evidence; the report lists them")
    lines = [table.to_string(index=False), "", *counts, "", answer["verdict"], answer["caveat"]]
    return "\n".join([*lines, f"Report: {answer['report']}"])
