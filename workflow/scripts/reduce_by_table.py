from job import job

from tabgap import stored
from tabgap.corpora.corpus import Corpus, in_both

with job(snakemake):
    corpora = {corpus.name: corpus for corpus in map(Corpus, snakemake.input.indexes)}
    pairs = [(corpora[a], corpora[b]) for a, b in snakemake.params.pairs]
    stored.publish(stored.read_frames(snakemake.input.located), snakemake.output.by_table)
    stored.publish(in_both(pairs), snakemake.output.in_both)
