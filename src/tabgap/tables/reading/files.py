"""A table's file: its format, and its bytes, unpacked."""

import bz2
import gzip
import io
import lzma
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from tempfile import SpooledTemporaryFile
from typing import IO, Any, Self
from zipfile import ZipFile

import pyarrow as pa

from tabgap.errors import UnusableTable
from tabgap.tables.reading import limits
from tabgap.tables.reading.archives import list_members, open_member

FORMATS = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".psv", ".txt"], "delimited"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".feather", ".arrow"], "feather"),
    **dict.fromkeys([".xlsx", ".xlsm"], "workbook"),
    **dict.fromkeys([".jsonl", ".ndjson"], "json_lines"),
    ".arff": "arff",
}
# Likely to hold tables, so a corpus lists them as skipped, where it passes over an image.
_UNREAD = """
    .7z .dat .data .db .dta .h5 .hdf5 .json .mat .npy .npz .ods .orc .pickle .pkl .rar .rda .rdata
    .rds .sas7bdat .sav .sqlite .tar .tgz .xls .xlsb .xpt .zip
"""
_UNPACKERS: dict[str, Callable[[Any], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda packed: pa.CompressedInputStream(packed, "zstd"),
}
_BLOCK = 1 << 20


@dataclass(frozen=True)
class TableFile:
    """A file, or with `member`, a file inside a zip."""

    path: Path
    member: str = ""

    @classmethod
    def at(cls, path: Path) -> Self:
        """`path` may be a zip of one table, or lead into a zip, as in `all.zip/2024/sales.csv`."""
        for parent in path.parents:
            if is_zip(parent) and parent.is_file():
                return cls(parent, path.relative_to(parent).as_posix())
        if not path.is_file():
            raise UnusableTable("is a folder, not a file" if path.is_dir() else "no such file")
        if not is_zip(path):
            return cls(path)
        tables = [file for file in cls.in_zip(path) if file.format]
        if len(tables) != 1:
            example = f"; name one, as in {path.name}/{tables[0].member}" if tables else ""
            raise UnusableTable(f"holds {len(tables)} tables{example}")
        return tables[0]

    @classmethod
    def in_zip(cls, path: Path) -> list[Self]:
        with ZipFile(path) as archive:
            return [cls(path, member) for member in list_members(archive)]

    @property
    def suffix(self) -> str:
        """That of the format, as `.csv` is of `t.CSV.gz`."""
        return self._suffixes()[0]

    @property
    def format(self) -> str | None:
        return FORMATS.get(self.suffix)

    @property
    def may_hold_table(self) -> bool:
        return bool(self.format) or self.suffix in _UNREAD.split()

    def _suffixes(self) -> tuple[str, str]:
        """That of the format, and that of the compression or an empty one."""
        name = PurePosixPath((self.member or self.path.name).lower())
        if name.suffix in _UNPACKERS:
            return PurePosixPath(name.stem).suffix, name.suffix
        return name.suffix, ""

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with ExitStack() as stack:
            stream = stack.enter_context(self._open_packed())
            if unpack := _UNPACKERS.get(self._suffixes()[1]):
                stream = io.BufferedReader(_Limited(stack.enter_context(unpack(stream)), stream))
            yield stream

    @contextmanager
    def open_seekable(self) -> Iterator[IO[bytes]]:
        """For formats that are read from the end. A packed file goes through a temporary one."""
        with self.open() as stream:
            if not self.member and not self._suffixes()[1]:
                yield stream
                return
            with SpooledTemporaryFile(64 * _BLOCK) as copy:
                shutil.copyfileobj(stream, copy, _BLOCK)
                copy.seek(0)
                yield copy

    def check_expansion(self) -> None:
        """Refuse a compression bomb at the speed of unpacking, which far exceeds parsing's."""
        if self._suffixes()[1]:
            with self.open() as stream:
                for _ in range(limits.FREE_EXPANSION // _BLOCK + 1):
                    if not stream.read(_BLOCK):
                        break

    def _open_packed(self) -> IO[bytes]:
        if self.member:
            return open_member(self.path, self.member)
        limits.check_size(self.path.stat().st_size)
        return self.path.open("rb")


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip"


class _Limited(io.RawIOBase):
    """Unpacked bytes, which end in a refusal once there are too many for the packed ones."""

    def __init__(self, unpacked: io.BufferedIOBase, packed: IO[bytes]) -> None:
        self._unpacked, self._packed, self._count = unpacked, packed, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self._unpacked.readinto(buffer)
        self._count += size
        limits.check_expansion(self._packed.tell(), self._count)
        return size
