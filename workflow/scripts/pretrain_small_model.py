from job import job

from tabgap import stored
from tabgap.tables.shards import list_shard, read_shard
from tabgap.training.pretraining import train
from tabgap.training.settings import TrainingSettings

with job(snakemake):
    shards, params = snakemake.input.prior, snakemake.params
    tables = dict(pair for path in shards for pair in read_shard(path))
    reasons = sorted(reason for path in shards for reason in list_shard(path).reason)
    settings = TrainingSettings(**params.training)
    summary = train(tables, reasons, settings, params.seed, snakemake.output.checkpoint)
    stored.write_json(summary, snakemake.output.summary)
