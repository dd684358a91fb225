"""Read real files that do not ship with tabgap, and check them against what is known of them.

    python -m benchmarks.real_files [FOLDER]

FOLDER, `../shared/data` by default, holds `messy/`, whose `expected.csv` gives each file's
model-labelled counts, and `web/`, with Parquet tables packed as T4 packs them.
"""

import sys
from pathlib import Path
from zipfile import ZipFile

import pandas as pd
import pyarrow.parquet as pq

from benchmarks.harness import ROOT, report
from tabgap import read_table
from tabgap.tables.source import Request, parse_source


def check_messy(folder):
    expected = pd.read_csv(folder / "expected.csv", index_col="file")
    right = 0
    for name, counts in expected[["data_rows", "columns", "numeric_columns"]].iterrows():
        frame = read_table(folder / name)
        numeric = frame.select_dtypes("number").dropna(axis="columns", how="all")
        if (found := [*frame.shape, numeric.shape[1]]) == counts.tolist():
            right += 1
        else:
            print(f"{name}: rows, columns and numeric columns are {found}, not {counts.tolist()}")
    return report("messy files read right", right, len(expected), right == len(expected))


def check_web(folder):
    entries = {
        source: parse_source({"source": source, "path": folder}).entries(Request("web", 1))
        for source in ("t4", "folder")
    }
    by_id = {Path(entry.id).stem: entry for entry in entries["folder"]}
    agree = sum(entry.load().equals(by_id[entry.id].load()) for entry in entries["t4"])
    whole = count = 0
    for chunk in sorted(folder.glob("*.zip")):
        with ZipFile(chunk) as archive:
            for member in filter(lambda name: name.endswith(".parquet"), archive.namelist()):
                stored, frame = pq.read_table(archive.open(member)), read_table(chunk / member)
                values = [len(column.drop_null()) for column in stored.columns]
                whole += len(frame) == len(stored) and frame.count().tolist() == values
                count += 1
    return report("web tables alike through t4 and folder", agree, count, agree == count) & report(
        "web tables with every row and value", whole, count, whole == count
    )


def main(folder=ROOT.parent / "shared" / "data"):
    if not Path(folder).is_dir():
        sys.exit(f"there is no folder {folder} of real files")
    sys.exit(not (check_messy(Path(folder, "messy")) & check_web(Path(folder, "web"))))


if __name__ == "__main__":
    main(*sys.argv[1:])
