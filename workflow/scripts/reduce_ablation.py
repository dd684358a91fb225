from job import job

from tabgap import stored
from tabgap.fitting.ablation import ablation_tables
from tabgap.tables.shards import list_shard

with job(snakemake):
    inputs = snakemake.input
    gaps = [gap for path in inputs.gaps for gap in stored.read_json(path)]
    tables = ablation_tables(stored.read_frames(inputs.scores), gaps, list_shard(inputs.tasks))
    for name, table in tables.items():
        stored.publish(table, snakemake.output[name])
