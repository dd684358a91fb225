from job import job

from tabgap.corpora.corpus import Corpus
from tabgap.tables.shards import write_shard
from tabgap.tables.source import parse_source
from tabgap.training.prior_tables import draw_reference_tables, draw_training_tables
from tabgap.training.settings import TrainingTables

with job(snakemake):
    inputs, params = snakemake.input, snakemake.params
    prior = parse_source(params.prior)
    prior.require_unchanged(params.version)
    share = int(snakemake.wildcards.shard), params.shards
    if params.training:
        records = draw_training_tables(
            prior, TrainingTables(**params.training), params.seed, *share
        )
    else:
        shapes = Corpus(inputs.shapes).shapes() if inputs.get("shapes") else ()
        records = draw_reference_tables(prior, params.tables, shapes, params.seed, *share)
    write_shard(records, snakemake.output.shard)
