"""T4, the paper's corpus of web tables."""

from pathlib import Path

from tabgap.corpora.t4_chunks import chunk_entries
from tabgap.errors import TabgapError
from tabgap.tables.source import Entry, Request, Source


class T4(Source):
    """Tables from T4's chunk zips."""

    path: Path
    """A folder of chunk zips, all of whose tables are read."""

    def check(self) -> None:
        if not self.files():
            raise TabgapError(f"no .zip file in {self.path}")

    def files(self) -> list[Path]:
        return sorted(self.path.glob("[!.]*.zip"))

    def entries(self, request: Request) -> list[Entry]:
        return list(chunk_entries(self.files()))
