from job import job

from tabgap import stored
from tabgap.corpora.corpus import Corpus
from tabgap.search.evaluator import search_slots
from tabgap.search.grid import draw_shard
from tabgap.tables.source import parse_source

with job(snakemake):
    params = snakemake.params
    prior = parse_source(params.prior)
    prior.require_unchanged(params.version)
    slots = search_slots(Corpus(snakemake.input.real), params.tables, params.seed)
    draw_shard(
        prior,
        stored.read_json(snakemake.input.settings),
        slots[int(snakemake.wildcards.shard) :: params.shards],
        (snakemake.output.tables, snakemake.output.lookup),
        snakemake.threads,
        params.timeout,
    )
