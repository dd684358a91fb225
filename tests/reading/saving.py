"""One table, and the ways to save it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa


def make_table(rows: int = 80) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "name": rng.choice(["Zoë", "Müller, J", "O'Neil", 'Al "Big" Lee', "a;b"], rows),
            "amount": (rng.lognormal(7, 1.5, rows) * rng.choice([1, 1, -1], rows)).round(2),
            "count": rng.integers(0, 90_000, rows),
            "share": np.where(rng.random(rows) < 0.2, np.nan, rng.random(rows).round(3)),
            "active": rng.random(rows) < 0.5,
            "city": pd.Series(rng.choice(["Paris", "Köln", None], rows), dtype="str"),
        }
    )


def _to_arff(frame: pd.DataFrame, path: Path) -> None:
    def spell(cell):
        if pd.isna(cell):
            return "?"
        return "'" + cell.replace("'", "\\'") + "'" if isinstance(cell, str) else str(cell)

    kinds = ["numeric" if column.dtype.kind in "if" else "string" for _, column in frame.items()]
    lines = ["% saved by a test", "@RELATION test"]
    lines += [f"@ATTRIBUTE '{name}' {kind}" for name, kind in zip(frame, kinds, strict=True)]
    lines += ["@DATA", *(",".join(map(spell, row)) for row in frame.itertuples(index=False))]
    path.write_text("\n".join(lines), encoding="utf-8")


def _to_arrow_stream(frame: pd.DataFrame, path: Path) -> None:
    table = pa.Table.from_pandas(frame, preserve_index=False)
    with pa.ipc.new_stream(path, table.schema) as stream:
        stream.write_table(table, max_chunksize=300)


WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "tsv": lambda frame, path: frame.to_csv(path, index=False, sep="\t"),
    "parquet": lambda frame, path: frame.to_parquet(path, index=False, row_group_size=700),
    "feather": lambda frame, path: frame.to_feather(path, chunksize=300),
    "arrow": _to_arrow_stream,
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "arff": _to_arff,
}


def save(frame: pd.DataFrame, path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    WRITERS[path.suffix[1:]](frame, path)
    return path


def changes(frame: pd.DataFrame) -> dict[tuple[str, str], int]:
    """The count of each change that reading made, by its phrase and its column."""
    return {(row["change"], row["column"]): row["count"] for row in frame.attrs["changes"]}
