"""What `tabgap compare` prints."""

from pathlib import Path
from typing import Any

import pandas as pd
from pydantic_core import to_json

from tabgap import stored
from tabgap.corpora.corpus import census_lines
from tabgap.gap.verdict import CAVEAT, paired_verdict, verdict, with_interval


def _read(results: Path, name: str) -> pd.DataFrame:
    return stored.read_frame(results / "tables" / f"{name}.parquet")


def _common(results: Path) -> dict[str, Any]:
    corpora = _read(results, "corpora").to_dict("records")
    return {"caveat": CAVEAT, "corpora": corpora, "report": str(results / "report.html")}


def of_pair(results: Path, a: str, b: str) -> dict[str, Any]:
    rows = _read(results, "auc").merge(_read(results, "coverage")).to_dict("records")
    full = {(row["a"], row["b"]): row for row in rows if row["feature_set"] == "full"}
    return {
        "verdict": verdict(full[a, b], full.get((b, b))),
        "results": rows,
        "not_compared": _read(results, "not_compared").to_dict("records"),
    } | _common(results)


def of_ranking(results: Path) -> dict[str, Any]:
    differences = _read(results, "differences").to_dict("records")
    auc, reach = ([row for row in differences if row["measure"] == of] for of in ("auc", "reach"))
    refused = _read(results, "not_ranked")
    replays = dict.fromkeys(refused.reason[refused.reason.str.contains("near-copies")])
    sentences = [f"Not ranked, because it replays the corpus: {notice}." for notice in replays]
    return {
        "verdict": "\n".join([*sentences, *map(paired_verdict, auc, reach)]),
        "results": _read(results, "ranking").to_dict("records"),
        "differences": differences,
        "not_compared": refused.to_dict("records"),
    } | _common(results)


def as_json(answer: dict[str, Any]) -> str:
    return to_json(answer, indent=2, inf_nan_mode="null", fallback=lambda _: None).decode()


def as_text(answer: dict[str, Any]) -> str:
    table = pd.DataFrame(
        {key: row[key] for key in ("a", "b", "feature_set", "prior", "against", "n") if key in row}
        | {"AUC": with_interval(row, "auc", 3), "reach": with_interval(row, "reach")}
        | {name: f"{row[name]:.2f}" for name in ("recall", "precision", "copied")}
        for row in answer["results"]
    )
    counts = census_lines(pd.DataFrame(answer["corpora"]))
    if any(row["skipped"] for row in answer["corpora"]):
        counts.append(f"The reasons are in {Path(answer['report']).parent}/tables/skipped.csv")
    if refused := answer.get("not_compared"):
        counts.append(f"{len(refused)} comparisons could not be made; the report says why")
    lines = [table.to_string(index=False), "", *counts, "", answer["verdict"], answer["caveat"]]
    return "\n".join([*lines, f"Report: {answer['report']}"])
