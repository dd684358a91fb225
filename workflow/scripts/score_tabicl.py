from job import job

from tabgap import stored
from tabgap.performance.model_settings import InferenceSettings
from tabgap.performance.tabicl_scoring import score_checkpoint
from tabgap.performance.tasks import WHOLE, read_tasks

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
