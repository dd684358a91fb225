"""TabFM, the paper's corpus of Kaggle tables."""

import re
from functools import partial
from pathlib import Path
from urllib.request import urlopen

import pandas as pd

from tabgap import stored
from tabgap.corpora.kaggle import download_datasets, downloaded
from tabgap.errors import TabgapError, UnusableTable
from tabgap.tables.reading import read_file
from tabgap.tables.reading.files import TableFile, explaining_faults, is_hidden
from tabgap.tables.reading.options import ReadOptions
from tabgap.tables.reading.rows import Reading
from tabgap.tables.reading.sheets import delimited_layout
from tabgap.tables.source import Entry, Request, Source, skipped
from tabgap.tables.table import MAX_ROWS

_PUBLISHED_LIST = (
    "https://raw.githubusercontent.com/microsoft/Industrial-Foundation-Models/"
    "1c34039ba3ebcf1a0121fe4f989ffff1f654fec3/data/datasets_url/all_kaggle_datasets"
)
_DATASET = re.compile(r"(?:https://(?:www\.)?kaggle\.com/datasets/)?([\w-]+/[\w-]+)/?")


class TabFM(Source):
    """The widest CSV file of each Kaggle data set on TabFM's list."""

    packages = ("chardet", "clevercsv")

    datasets: str = _PUBLISHED_LIST
    """The address or path of a list with one Kaggle data set a line, as a link or `owner/slug`."""
    reading: ReadOptions = ReadOptions(decimal=".", mixed="text")
    """How to read what a file leaves open, as for a `folder`. The default agrees with pandas."""

    def check(self) -> None:
        for path in self.files():
            if not path.is_file():
                raise TabgapError(f"there is no list of Kaggle data sets at {path}")
            self._read_list()

    def files(self) -> list[Path]:
        return [] if re.match("https?://", self.datasets) else [Path(self.datasets)]

    def needs_download(self) -> bool:
        return True

    def download_identity(self, pool: int) -> str:
        return self.datasets

    def download(self, request: Request) -> None:
        listing = request.downloads / "list.json"
        if self.files() or not listing.exists():
            stored.write_json(self._read_list(), listing)
        download_datasets(stored.read_json(listing), request.downloads, self.timeout)

    def entries(self, request: Request) -> list[Entry]:
        listing = request.downloads / "list.json"
        if not listing.exists():
            raise TabgapError(f"the download of TabFM into {request.downloads} has not finished")
        return [
            skipped(handle, found)
            if isinstance(found := downloaded(handle, request.downloads), str)
            else Entry(handle, partial(_read_widest, found, self.reading))
            for handle in stored.read_json(listing)
        ]

    def _read_list(self) -> list[str]:
        """Each data set once, as `owner/slug`."""
        address = Path(self.datasets).resolve().as_uri() if self.files() else self.datasets
        try:
            with urlopen(address, timeout=60) as response:
                lines = response.read().decode("utf-8-sig", "replace").split()
        except OSError as error:
            raise TabgapError(
                f"could not get the list {self.datasets} ({error}). "
                "Run again, or save a copy and set `datasets` to its path."
            ) from None
        matches = {line: _DATASET.fullmatch(line) for line in lines}
        if wrong := [line for line, match in matches.items() if not match]:
            raise TabgapError(f"{self.datasets}: {wrong[0][:80]!r} is not a Kaggle data set")
        return sorted({match[1] for match in matches.values() if match})


def _read_widest(folder: Path, options: ReadOptions) -> pd.DataFrame:
    """Of two as wide, the larger, which is the training part of a split."""
    files = [
        TableFile(path)
        for path in sorted(folder.rglob("*.[cC][sS][vV]"))
        if path.is_file() and not is_hidden(path.relative_to(folder).as_posix())
    ]
    if not files:
        raise UnusableTable("its download holds no CSV file")
    widest = max(files, key=lambda file: (_width(file, options), file.path.stat().st_size))
    try:
        return read_file(Reading(widest, options, MAX_ROWS))
    except UnusableTable as error:
        raise UnusableTable(f"{widest.path.name}: {error}") from error


def _width(file: TableFile, options: ReadOptions) -> int:
    try:
        with explaining_faults():
            return len(delimited_layout(Reading(file, options, None)).names)
    except UnusableTable:
        return 0  # if no file does better, reading this one gives the reason
