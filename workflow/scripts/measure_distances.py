import pandas as pd
from job import job

from tabgap import stored
from tabgap.features.profile import FeatureSettings
from tabgap.performance.distances import prior_counts, properties, represent, task_distances
from tabgap.tables.shards import list_shard, read_shard


def embedded(name):
    return stored.read_frames(paths) if (paths := snakemake.input.get(name)) else None


with job(snakemake):
    inputs, params, output = snakemake.input, snakemake.params, snakemake.output
    settings = FeatureSettings(**params.features)
    drawn = (pair for path in inputs.prior for pair in read_shard(path))
    prior = represent(drawn, embedded("embedded_prior"), params.representations, settings)
    stored.publish(
        prior_counts(prior, pd.concat(map(list_shard, inputs.prior))), output.model_prior
    )

    distances, described = {}, {}
    for position, (name, path) in enumerate(zip(params.benchmarks, inputs.tasks, strict=True)):
        of_tasks = embedded(f"embedded_{position}")
        tasks = represent(read_shard(path), of_tasks, params.representations, settings)
        distances[name] = task_distances(tasks, prior)
        described[name] = properties(read_shard(path), settings)
    for table, parts in {"task_distances": distances, "task_properties": described}.items():
        stored.publish(pd.concat(parts, names=["benchmark"]).reset_index(level=0), output[table])
