"""T4, the paper's corpus of web tables."""

from pathlib import Path

from tabgap.corpora.t4_chunks import chunk_entries
from tabgap.corpora.t4_hub import download_sample, sampled_entries
from tabgap.errors import TabgapError
from tabgap.tables.source import Entry, Request, Source


class T4(Source):
    """T4's web tables: a sample of the gated Hugging Face data set, or chunk zips on disk."""

    path: Path | None = None
    """A folder of chunk zips, all of whose tables are read. Unset: a sample is downloaded."""
    repository: str = "mlfoundations/t4-full"
    """The Hugging Face data set to sample."""
    revision: str = "main"
    """Its branch, tag or commit."""
    seed: int = 0
    """Decides which tables of each chunk are sampled."""

    def check(self) -> None:
        if self.path and not self.files():
            raise TabgapError(f"there is no .zip file in {self.path}")

    def files(self) -> list[Path]:
        return sorted(self.path.glob("[!.]*.zip")) if self.path else []

    def needs_download(self) -> bool:
        return self.path is None

    def download_identity(self, pool: int) -> tuple:
        return self.repository, self.revision, self.seed, pool

    def download(self, request: Request) -> None:
        download_sample(self.repository, self.revision, self.seed, request.pool, request.downloads)

    def entries(self, request: Request) -> list[Entry]:
        if self.path is None:
            return sampled_entries(request.downloads)
        return list(chunk_entries(self.files()))
