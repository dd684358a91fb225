"""T4's chunk zips, whose members are one Parquet table each."""

from functools import cache, partial
from io import BytesIO
from pathlib import Path, PurePosixPath
from zipfile import ZipFile

import pandas as pd

from tabgap.errors import TabgapError
from tabgap.tables.source import Entry, Request, Source


class T4(Source):
    """Tables from T4's chunk zips."""

    path: Path
    """A folder of chunk zips."""

    def check(self) -> None:
        if not self.files():
            raise TabgapError(f"no .zip file in {self.path}")

    def files(self) -> list[Path]:
        return sorted(self.path.glob("*.zip"))

    def entries(self, request: Request) -> list[Entry]:
        return [
            Entry(PurePosixPath(member).stem, partial(_read_member, chunk, member))
            for chunk in self.files()
            for member in ZipFile(chunk).namelist()
            if member.endswith(".parquet")
        ]


_open = cache(ZipFile)


def _read_member(chunk: Path, member: str) -> pd.DataFrame:
    return pd.read_parquet(BytesIO(_open(chunk).read(member)))
