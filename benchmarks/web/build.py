"""Build the `web` corpus: `python -m benchmarks.web.build FOLDER`.

It downloads the files in tables.csv from GitHub, at the commits in repositories.csv, and packs
them as T4 packs its tables. Use the result as `{source: t4, path: FOLDER}`. Each repository keeps
its own licence, and some are share-alike.

A table is a file as pandas reads it, cut to a fixed random 1,000 rows. Each is checked against the
digest of the table that the figures were measured on. A stopped build goes on from its downloads.
"""

import argparse
import csv
import hashlib
import sys
from http.client import HTTPException
from io import BytesIO
from itertools import product
from pathlib import Path
from urllib.parse import quote
from urllib.request import urlopen
from zipfile import ZipFile

import pandas as pd

from tabgap import stored

HERE = Path(__file__).parent
GITHUB = "https://raw.githubusercontent.com"
MAX_ROWS = 1000


def listed_tables():
    return pd.read_csv(HERE / "tables.csv", dtype={"digest": str}).merge(
        pd.read_csv(HERE / "repositories.csv"), on="repository"
    )


def digest(table):
    return hashlib.sha256(table.to_csv(index=False, lineterminator="\n").encode()).hexdigest()[:16]


def rebuild(content, expected):
    """The list does not say how a file is delimited or encoded, so the digest settles that."""
    decodings = [("utf-8", "strict"), ("latin-1", "strict"), ("utf-8", "replace")]
    quotings = [{}, {"escapechar": "\\"}, {"quoting": csv.QUOTE_NONE}]
    for (encoding, errors), quoting, delimiter in product(decodings, quotings, ",\t;|"):
        options = {"sep": delimiter, "encoding": encoding, "encoding_errors": errors, **quoting}
        try:
            table = pd.read_csv(BytesIO(content), low_memory=False, **options)
        except ValueError:
            continue
        if len(table) > MAX_ROWS:
            table = table.sample(MAX_ROWS, random_state=0)
        if digest(table) == expected:
            return table
    raise ValueError("no reading of it gives the listed table")


def download(row, folder, site):
    file = folder / "downloads" / row.repository / row.commit / row.path
    if not file.exists():
        address = f"{site}/{row.repository}/{row.commit}/{quote(row.path)}"
        with urlopen(address, timeout=60) as response, stored.replacing(file) as unfinished:
            unfinished.write_bytes(response.read())
    return file.read_bytes()


def build(tables, folder, site=GITHUB):
    """Write the chunks that are not there yet. Returns why each table that failed did so.

    A chunk with a failed table is not written, so that no smaller corpus passes for `web`.
    """
    failures = {}
    for number, rows in tables.groupby("chunk"):
        if (chunk := folder / f"chunk-{number:04}.zip").exists():
            continue
        members = {}
        for row in rows.itertuples():
            try:
                table = rebuild(download(row, folder, site), row.digest)
                members[f"{chunk.stem}/{row.table}.parquet"] = table.to_parquet(index=False)
            except (OSError, HTTPException, ValueError) as error:
                failures[f"{row.repository}/{row.path}"] = str(error)
        print(f"{chunk.name}: {len(members)} of {len(rows)} tables", flush=True)
        if len(members) == len(rows):
            with stored.replacing(chunk) as unfinished, ZipFile(unfinished, "w") as archive:
                for name, content in members.items():
                    archive.writestr(name, content)
    return failures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--without", action="append", default=[], metavar="REPOSITORY[/PATH]")
    arguments = parser.parse_args()
    tables = listed_tables()
    names = tables.repository + "/" + tables.path
    wanted = ~names.isin(arguments.without) & ~tables.repository.isin(arguments.without)
    if failures := build(tables[wanted], arguments.folder):
        lines = [f"{name}: {reason}" for name, reason in failures.items()]
        sys.exit("\n".join([*lines, "The corpus is not whole. Run again, or use --without."]))
    print(f"{wanted.sum():,} of {len(tables):,} tables are in {arguments.folder}")


if __name__ == "__main__":
    main()
