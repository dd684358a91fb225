from job import job

from tabgap import stored
from tabgap.corpora.corpus import Corpus, counts, skipped

with job(snakemake):
    corpora = [Corpus(index) for index in snakemake.input.indexes]
    stored.publish(counts(corpora), snakemake.output.corpora)
    stored.publish(skipped(corpora), snakemake.output.skipped)
