from job import job

from tabgap.corpora.corpus import Corpus
from tabgap.fitting.ablation import unseen_tasks
from tabgap.fitting.splits import read_parts
from tabgap.tables.shards import write_shard
from tabgap.tasks.task import TaskLimits

with job(snakemake):
    inputs, params = snakemake.input, snakemake.params
    corpus, parts = Corpus(inputs.corpus[0]), read_parts(inputs.parts)
    benchmarks = dict(zip(params.benchmarks, inputs.benchmarks, strict=True))
    tasks = unseen_tasks(corpus, parts, benchmarks, params.derived, TaskLimits(**params.limits))
    write_shard(tasks, snakemake.output.tasks)
