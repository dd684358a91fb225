from pathlib import Path

from job import job

from tabgap import stored
from tabgap.tables.shards import write_shard
from tabgap.tasks.benchmarks import parse_benchmark
from tabgap.tasks.task import TaskLimits

with job(snakemake):
    inputs, params = snakemake.input, snakemake.params
    given = inputs.corpus[0] if inputs.get("corpus") else ""
    if inputs.get("downloaded"):
        given = stored.read_json(inputs.downloaded)
    records = parse_benchmark(params.benchmark).records(Path(given), TaskLimits(**params.limits))
    write_shard(records, snakemake.output.tasks)
