from job import job

from tabgap import stored
from tabgap.tasks.task import WHOLE, read_tasks
from tabgap.training.inference import score_checkpoint
from tabgap.training.settings import InferenceSettings

with job(snakemake):
    params = snakemake.params
    scores = score_checkpoint(
        snakemake.input.checkpoint,
        read_tasks(snakemake.input.tasks, int(snakemake.wildcards.shard), params.shards),
        params.seeds,
        InferenceSettings(**params.inference),
        [WHOLE, *params.contexts],
        snakemake.threads,
        params.timeout,
    )
    stored.write_frame(scores, snakemake.output.scores)
