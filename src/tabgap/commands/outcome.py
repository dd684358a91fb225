"""What `tabgap compare` prints, and the JSON of every command."""

from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic_core import to_json

from tabgap import stored
from tabgap.corpora.corpus import census_lines
from tabgap.gap import verdict
from tabgap.report.words import as_plain_text, header_for, word_for

_NAMING_A_ROW = ("a", "b", "feature_set", "prior", "against", "n", "samples")


def of_pair(results: Path, a: str, b: str) -> dict[str, Any]:
    read = partial(stored.read_result, results)
    figures, learnable = read("auc").merge(read("coverage")), read("learnable")
    sentences = [
        verdict.verdict(figures, a, b),
        verdict.coverage_sentence(figures, a, b),
        *verdict.learnable_sentences(learnable),
    ]
    tables = {"results": figures, "learnable": learnable}
    tables |= {name: read(name) for name in ("diagnosis", "not_compared", "corpora")}
    return as_answer(results, sentences, verdict.CAVEAT, tables)


def of_ranking(results: Path) -> dict[str, Any]:
    read = partial(stored.read_result, results)
    tables = {
        "results": read("ranking"),
        "differences": read("differences"),
        "changes": read("changes"),
        "diagnosis": read("ranking_diagnosis"),
        "not_compared": read("not_ranked"),
        "corpora": read("corpora"),
    }
    sentences = verdict.ranking_sentences(tables["differences"], tables["not_compared"])
    return as_answer(results, sentences, verdict.CAVEAT, tables)


def as_answer(
    folder: Path, sentences: list[str], caveat: str, tables: dict[str, pd.DataFrame]
) -> dict[str, Any]:
    """What a command prints with `--json`."""
    rows = {name: table.to_dict("records") for name, table in tables.items()}
    about = {"caveat": caveat, "report": str(folder / "report.html")}
    return {"verdict": "\n".join(sentences), **rows, **about}


def as_json(answer: dict[str, Any]) -> str:
    return to_json(answer, indent=2, inf_nan_mode="null", fallback=lambda _: None).decode()


def as_text(answer: dict[str, Any]) -> str:
    table = pd.DataFrame(
        {header_for(key): word_for(key, row[key]) for key in _NAMING_A_ROW if key in row}
        | {
            "AUC": verdict.with_interval(row, "auc", 3),
            "reach": verdict.with_interval(row, "reach"),
        }
        | {name: f"{row[name]:.2f}" for name in ("recall", "precision", "copied")}
        for row in answer["results"]
    )
    counts = census_lines(pd.DataFrame(answer["corpora"]))
    if any(row["skipped"] for row in answer["corpora"]):
        counts.append(f"The reasons are in {Path(answer['report']).parent}/tables/skipped.csv")
    refused = answer["not_compared"]
    if refused:
        counts.append(f"{len(refused)} comparisons could not be made; the report says why")
    blocks = [table.to_string(index=False), "\n".join(counts), answer["verdict"], *_advice(answer)]
    text = as_plain_text("\n\n".join(filter(None, [*blocks, answer["caveat"]])))
    return f"{text}\nReport: {answer['report']}"


def _advice(answer: dict[str, Any]) -> list[str]:
    """What each version mended and broke, and then what still differs in the last one."""
    blocks = []
    if answer.get("changes"):
        changes = pd.DataFrame(answer["changes"])
        for (first, second), rows in changes.groupby(["first", "second"], sort=False):
            shown = [*rows.sentence[rows.gain > 0][:5], *rows.sentence[rows.gain <= 0][:5]]
            blocks.append("\n  ".join([f"From {first} to {second}:", *shown]))
    if not answer["diagnosis"]:
        return [*blocks, verdict.NO_DIFFERENCE_IN_TRAITS]
    found = pd.DataFrame(answer["diagnosis"])
    last = found.prior.iloc[-1]
    advice = verdict.advice(found[found.prior == last])
    points = [f"{number}. {text}" for number, text in enumerate(advice, 1)]
    return [*blocks, "\n  ".join([f"How {last} differs, largest first:", *points])]
