from job import job

from tabgap import stored
from tabgap.corpora.build import index_corpus
from tabgap.tables.shards import list_shard

with job(snakemake):
    listings = [list_shard(path) for path in snakemake.input.shards]
    index = index_corpus(snakemake.wildcards.corpus, listings, snakemake.params.min_rows)
    stored.write_frame(index, snakemake.output.index)
