from job import job

from tabgap import stored
from tabgap.tasks.task import read_tasks
from tabgap.training.inference import embed_all
from tabgap.training.network import Checkpoint

with job(snakemake):
    params = snakemake.params
    checkpoint = Checkpoint(snakemake.input.checkpoint)
    tables = read_tasks(snakemake.input.tables, *params.share)
    embedded = embed_all(checkpoint, tables, params.device, snakemake.threads, params.timeout)
    stored.write_frame(embedded, snakemake.output.embedded)
