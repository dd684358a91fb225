"""Zip files, opened once for many members."""

import os
from functools import lru_cache
from pathlib import Path
from typing import IO
from zipfile import ZipFile

from tabgap.tables.reading import limits


def is_hidden(name: str) -> bool:
    """Whether a relative path is a dot file, Excel's lock file or macOS's copy of attributes."""
    parts = [part for part in name.split("/") if part != "."]
    return any(part.startswith((".", "~$")) or part == "__MACOSX" for part in parts)


def list_members(archive: ZipFile) -> list[str]:
    """The names of its visible files, sorted."""
    names = set(archive.namelist())
    return sorted(name for name in names if not name.endswith("/") and not is_hidden(name))


def open_member(path: Path, member: str) -> IO[bytes]:
    archive = _opened(path, path.stat().st_mtime_ns, os.getpid())
    info = archive.getinfo(member)
    limits.check_expansion(info.compress_size, info.file_size)
    return archive.open(member)


@lru_cache(maxsize=2)
def _opened(path: Path, modified: int, process: int) -> ZipFile:
    # Listing a large zip costs far more than reading a member. The process is part of the key
    # because forked workers would share one position in the file.
    return ZipFile(path)
