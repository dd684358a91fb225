"""Read damaged files under caps on time and memory. Each must give a table or a reason.

python -m benchmarks.fuzz_reader [CASES] [FIRST_SEED]
"""

import gzip
import re
import resource
import sys
from collections import Counter
from functools import partial
from io import BytesIO
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from zipfile import ZipFile

from tabgap.parallel import Failure, attempt_each
from tabgap.tables.reading import read_table
from tabgap.tables.table import Table
from tests.corpora.stand_in import zipped
from tests.reading.damage import damage
from tests.reading.saving import WRITERS, make_table, save

SECONDS, MEMORY = 10, 1 << 30


def sound_files(folder: Path) -> dict[str, bytes]:
    table = make_table(30)
    files = {f"t.{suffix}": save(table, folder / f"t.{suffix}").read_bytes() for suffix in WRITERS}
    german = f"# Titel\n\n{table.to_csv(sep=';', decimal=',')}Summe;1,5\n* Ende\n"
    return files | {
        "german.csv": german.encode("latin-1"),
        "utf16.csv": german.encode("utf-16"),
        "sparse.arff": b"@attribute x real\n@attribute y {a,'b c'}\n@data\n{0 1, 1 'b c'}\n{}\n",
        "t.csv.gz": gzip.compress(files["t.csv"], mtime=0),
        "t.zip": zipped({"t.csv": files["t.csv"]}),
        "inside.xlsx": files["t.xlsx"],
    }


def damage_a_part(workbook: bytes, rng: Random) -> bytes:
    """Damage from outside stops at the zip's checksum, and never reaches the sheet."""
    with ZipFile(BytesIO(workbook)) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    part = rng.choice([name for name in parts if name.startswith("xl/")])
    return zipped(parts | {part: damage(parts[part], rng)})


def read_case(folder: Path, files: dict[str, bytes], seed: int) -> None:
    rng = Random(seed)
    name = rng.choice(sorted(files))
    spoil = damage_a_part if name == "inside.xlsx" else damage
    (folder / name).write_bytes(spoil(files[name], rng))
    Table.from_frame(read_table(folder / name, max_rows=rng.choice([None, 8])))


def is_refusal(reason: str, folder: str) -> bool:
    """It starts with the file's path. Running out of memory is a fault, however it is reported."""
    # A damaged length can ask Arrow for petabytes, which fails at once and uses nothing.
    is_absurd = re.search(r"malloc of size \d{16}", reason)
    return reason.startswith(folder) and bool(is_absurd or "MemoryError" not in reason)


def cap_memory() -> None:
    """To `MEMORY` beyond what the libraries have reserved by now. Workers inherit it."""
    reserved = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (reserved + MEMORY, reserved + MEMORY))


def main(cases: int = 5000, first_seed: int = 0) -> None:
    seeds = range(first_seed, first_seed + cases)
    counts: Counter[str] = Counter()
    with TemporaryDirectory() as name:
        files = sound_files(Path(name))
        cap_memory()
        outcomes = attempt_each(partial(read_case, Path(name), files), seeds, 1, SECONDS)
        for seed, outcome in zip(seeds, outcomes, strict=True):
            if not isinstance(outcome, Failure):
                counts["read"] += 1
            elif is_refusal(outcome.reason, name):
                counts["refused"] += 1
            else:
                counts["faults"] += 1
                print(f"seed {seed}: {outcome.reason[:200]}\n{outcome.traceback[-400:]}")
    print(f"{counts['read']} read, {counts['refused']} refused, {counts['faults']} faults")
    sys.exit(bool(counts["faults"]))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
