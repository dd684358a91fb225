"""T4's chunk zips, whose members are one Parquet table each."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from tabgap.errors import describe
from tabgap.tables.reading import limits
from tabgap.tables.reading.archives import list_members, open_member
from tabgap.tables.reading.plain import plain_column
from tabgap.tables.source import Entry, skipped


def table_members(chunk: ZipFile) -> list[str]:
    return [member for member in list_members(chunk) if member.endswith(".parquet")]


def content_hash(member: str) -> str:
    """The hash in `<hash>__<uuid>.parquet`, which may hold `__` itself. Empty for other names."""
    return member.rpartition("/")[2].rpartition("__")[0]


def chunk_entries(chunks: Iterable[Path]) -> Iterator[Entry]:
    """An entry for each member. Copies and broken zips are entries that give their reason."""
    ids: set[str] = set()
    originals: dict[str, str] = {}
    for chunk in chunks:
        try:
            with ZipFile(chunk) as archive:
                members = table_members(archive)
        except (BadZipFile, OSError, ValueError, NotImplementedError) as error:
            yield skipped(chunk.name, f"not a readable zip ({describe(error)})")
            continue
        if not members:
            yield skipped(chunk.name, "a zip with no .parquet member")
        for member in members:
            id = member.rpartition("/")[2].removesuffix(".parquet")
            if id in ids:
                id = f"{chunk.name}/{member}"
            ids.add(id)
            content = content_hash(member)
            if content and (original := originals.setdefault(content, id)) != id:
                yield skipped(id, f"exact duplicate of {original}")
            else:
                yield Entry(id, partial(_read_member, chunk, member))


def _read_member(chunk: Path, member: str) -> pd.DataFrame:
    """With the types that T4 stored, and without pandas' metadata, which would hide an index."""
    with open_member(chunk, member) as stream:
        file = pq.ParquetFile(pa.BufferReader(stream.read()))
    limits.check_shape(file.metadata.num_rows, file.metadata.num_columns)
    stored = file.read(use_threads=False)
    plain = pa.table([plain_column(column) for column in stored.columns], stored.column_names)
    return plain.to_pandas(use_threads=False, date_as_object=False)
