from job import job

from tabgap import stored
from tabgap.performance.embeddings import embed_all
from tabgap.performance.tabicl_engine import Checkpoint
from tabgap.performance.tasks import read_tasks

with job(snakemake):
    params = snakemake.params
    checkpoint = Checkpoint(snakemake.input.checkpoint)
    tables = read_tasks(snakemake.input.tables, *params.share)
    embedded = embed_all(checkpoint, tables, params.device, snakemake.threads, params.timeout)
    stored.write_frame(embedded, snakemake.output.embedded)
