from job import job

from tabgap import stored
from tabgap.tasks.baselines import Baseline, baseline_model
from tabgap.tasks.scoring import score_models
from tabgap.tasks.task import read_tasks

with job(snakemake):
    params = snakemake.params
    models = {name: baseline_model(name, Baseline(**of)) for name, of in params.baselines.items()}
    tasks = read_tasks(snakemake.input.tasks, int(snakemake.wildcards.shard), params.shards)
    scores = score_models(
        models, tasks, params.seeds, workers=snakemake.threads, timeout=params.timeout
    )
    stored.write_frame(scores, snakemake.output.scores)
