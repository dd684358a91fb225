"""Peak memory and time to sample 512 rows of a 5 GB CSV file and of a 5 GB Parquet file.

    python -m benchmarks.large_files [GIGABYTES]

Each file is written to the temporary folder, read in a fresh process, and deleted.
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

BLOCK_ROWS = 50_000
# VmHWM, because ru_maxrss starts from the parent's peak.
READ = """
import re, sys, time
from tabgap import read_table
start = time.perf_counter()
frame = read_table(sys.argv[1], max_rows=512)
seconds, cpu = time.perf_counter() - start, time.process_time()
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
tenths = (frame.block * 10 // int(sys.argv[2])).value_counts().sort_index().tolist()
print(f"{seconds:.0f} s ({cpu:.0f} s of CPU), peak {peak / 1e6:.0f} MB, rows by tenth {tenths}")
"""


def make_block() -> pa.Table:
    rng = np.random.default_rng(0)
    numbers = {f"x{at}": rng.normal(size=BLOCK_ROWS).round(6) for at in range(16)}
    labels = {f"label{at}": rng.choice(["red", "green", "a, b"], BLOCK_ROWS) for at in range(3)}
    return pa.table(numbers | labels)


def write_csv(path: Path, size: float) -> int:
    """Repeats one block of rows, numbered in the first column. Returns how many times."""
    text = pa.BufferOutputStream()
    pyarrow.csv.write_csv(make_block(), text)
    header, *lines = text.getvalue().to_pybytes().splitlines(keepends=True)
    blocks = 0
    with path.open("wb") as file:
        file.write(b"block," + header)
        while file.tell() < size:
            file.write((b"%d," % blocks).join([b"", *lines]))
            blocks += 1
    return blocks


def write_parquet(path: Path, size: float) -> int:
    """In row groups of over 1 GB, so that holding one would break the bound."""
    block, blocks = make_block(), 0
    schema = block.schema.append(pa.field("block", pa.int64()))
    options = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    per_group = min(160, int(size / block.nbytes) + 1)
    with pq.ParquetWriter(path, schema, **options) as writer:
        while path.stat().st_size < size:
            group = pa.concat_tables(
                block.append_column("block", [np.full(BLOCK_ROWS, blocks + at)])
                for at in range(per_group)
            )
            writer.write_table(group, row_group_size=len(group))
            blocks += per_group
    return blocks


def main(gigabytes: float = 5) -> None:
    for name, write in ("table.csv", write_csv), ("table.parquet", write_parquet):
        with TemporaryDirectory() as folder:
            path = Path(folder) / name
            blocks = write(path, gigabytes * 1e9)
            size = f"{path.stat().st_size / 1e9:.1f} GB, {blocks * BLOCK_ROWS:,} rows × 20"
            print(f"{name}: {size}: ", end="", flush=True)
            subprocess.run([sys.executable, "-c", READ, path, str(blocks)], check=True)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
