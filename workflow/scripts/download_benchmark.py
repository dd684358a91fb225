from pathlib import Path

from job import job

from tabgap import stored
from tabgap.tasks.benchmarks import parse_benchmark

with job(snakemake):
    folder = Path(snakemake.params.folder)
    folder.mkdir(parents=True, exist_ok=True)
    parse_benchmark(snakemake.params.benchmark).download(folder)
    stored.write_json(str(folder), snakemake.output.done)
