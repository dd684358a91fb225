"""10,000 and 100,000 real-shaped tables through reading, features and coverage."""

import io
import json
import resource
import shutil
import time
from zipfile import ZipFile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import tabgap
from benchmarks.harness import FOLDER, jobs_by_rule, rdatasets, report, workflow

CHUNK = 5000


def write_chunks(folder, count):
    """T4-style zips. Each table is a real one with rows drawn again, under new column names."""
    originals, rng = rdatasets().load(), np.random.default_rng(0)
    folder.mkdir(parents=True)
    for chunk in range(count // CHUNK):
        with ZipFile(folder / f"chunk-{chunk:04}.zip", "w") as archive:
            for number in range(chunk * CHUNK, (chunk + 1) * CHUNK):
                table = originals[number % len(originals)]
                cells = table.cells[:, rng.integers(table.rows, size=table.rows)]
                names = [f"{number} {at} {name}" for at, name in enumerate(table.names)]
                member = io.BytesIO()
                pq.write_table(pa.table(list(cells), names), member, use_dictionary=False)
                archive.writestr(f"{number}__0.parquet", member.getvalue())


def run(chunks, count):
    """Every table is read, featurised, and located against rdatasets."""
    folder = FOLDER / "scale" / str(count)
    (folder / "zips").mkdir(parents=True)
    for path in sorted(chunks.iterdir())[: count // CHUNK]:
        (folder / "zips" / path.name).symlink_to(path)
    shards = count // CHUNK
    config = {
        "corpora": {"big": {"source": "t4", "path": "zips", "shards": shards}},
        "pairs": [["rdatasets", "big"]],
        "feature_shards": shards,
    }
    (folder / "scale.json").write_text(json.dumps(config))
    workflow(folder, "results/corpora/rdatasets/index.parquet")
    shutil.rmtree(folder / "results" / "benchmarks")
    _, cpu = workflow(folder, "results/tables/by_table.csv", "--configfile", "scale.json")
    jobs = jobs_by_rule(folder)
    print(f"{count:,} tables: {cpu:.0f} CPU s\n{jobs}", flush=True)
    return cpu, jobs.peak_mb.max()


def main():
    a, b = np.random.default_rng(0).random((2, 100_000, 70))
    start = time.process_time()
    tabgap.coverage(a, b)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"coverage of 100,000 × 100,000 × 70: {time.process_time() - start:.0f} CPU s")
    held = [report("its peak MB", round(peak), "2,000", peak < 2000)]

    shutil.rmtree(FOLDER / "scale", ignore_errors=True)
    write_chunks(chunks := FOLDER / "scale" / "chunks", 100_000)
    (small, _), (large, peak) = run(chunks, 10_000), run(chunks, 100_000)
    shutil.rmtree(FOLDER / "scale")
    held.append(
        report("time for 10 times the tables", f"{large / small:.1f}", "11", large <= 11 * small)
    )
    return all([*held, report("largest job, MB", peak, "2,000", peak < 2000)])


if __name__ == "__main__":
    raise SystemExit(not main())
