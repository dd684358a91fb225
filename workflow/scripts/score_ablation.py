import pandas as pd
from job import job

from tabgap import stored
from tabgap.corpora.corpus import Corpus
from tabgap.fitting.sides import Protocol, Side, compare_sides
from tabgap.fitting.splits import read_parts
from tabgap.tasks.task import read_tasks
from tabgap.training.inference import score_checkpoint
from tabgap.training.settings import InferenceSettings

with job(snakemake):
    inputs, params, seed = snakemake.input, snakemake.params, int(snakemake.wildcards.seed)
    tasks, inference = list(read_tasks(inputs.tasks)), InferenceSettings(**params.inference)
    scores = [
        score_checkpoint(path, tasks, [seed], inference, timeout=params.timeout).assign(prior=name)
        for name, path in zip(params.priors, inputs.checkpoints, strict=True)
    ]
    stored.write_frame(pd.concat(scores), snakemake.output.scores)

    parts, protocol = read_parts(inputs.parts), Protocol(**params.protocol)
    test = parts.index[parts == "test"]
    real = Side.of_corpus(Corpus(inputs.corpus[0]), test, protocol.sample_size, seed)
    sides = dict(zip(params.priors, map(Side.of_shard, inputs.drawn), strict=True))
    gaps = compare_sides(sides, real, ["full"], protocol, seed)
    stored.write_json(list(gaps), snakemake.output.gaps)
