from job import job

from tabgap import stored
from tabgap.corpora import census
from tabgap.corpora.corpus import Corpus

with job(snakemake):
    corpora = [Corpus(index) for index in snakemake.input.indexes]
    stored.publish(census.counts(corpora), snakemake.output.corpora)
    stored.publish(census.skipped(corpora), snakemake.output.skipped)
