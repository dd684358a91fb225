from job import job

from tabgap import stored
from tabgap.fitting.settings import FITTED
from tabgap.priors.fitted import Fitted
from tabgap.tables.shards import write_shard
from tabgap.tables.source import parse_source
from tabgap.training.pretraining import train
from tabgap.training.prior_tables import draw_training_tables
from tabgap.training.settings import TrainingSettings

with job(snakemake):
    params, output, name = snakemake.params, snakemake.output, snakemake.wildcards.prior
    seed, settings = int(snakemake.wildcards.seed), TrainingSettings(**params.training)
    prior = parse_source(params.source)
    prior.require_unchanged(params.version)
    if snakemake.input.fitted:
        prior = Fitted.over(prior, snakemake.input[0], dependence=name == FITTED)
    records = list(draw_training_tables(prior, settings.tables, seed))
    write_shard(records, output.drawn)
    tables = {record.id: record.table for record in records if record.table}
    summary = train(tables, (each.reason for each in records), settings, seed, output.checkpoint)
    stored.write_json({"prior": name, "seed": seed} | summary, output.summary)
