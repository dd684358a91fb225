"""The jobs that turn a benchmark into a file of tasks."""

from pathlib import Path

from tabgap.content import digests
from tabgap.corpora.corpus import CorpusFiles
from tabgap.plan.corpora import note_download, plan_corpus
from tabgap.plan.planner import Planner
from tabgap.runs.job import Context, File, Needs, Unkeyed
from tabgap.stored import AnyPath
from tabgap.tables.shards import write_shard
from tabgap.tasks.benchmarks import Benchmark, Derived
from tabgap.tasks.task import TaskLimits, derive_tasks


def task_needs(plan: Planner) -> Needs:
    """For a job that holds or scores a benchmark's tasks. Uncut tasks need far more."""
    settings = plan.config.performance
    is_cut = settings.limits.rows and not any(of.published for of in settings.benchmarks.values())
    return Needs(60, 3500) if is_cut else Needs(720, 32_000)


def plan_tasks(plan: Planner, name: str) -> File:
    """The tasks of one of `performance.benchmarks`."""
    settings, key = plan.config.performance, f"performance.benchmarks.{name}"
    benchmark, downloaded = settings.benchmarks[name].without_scores(), None
    identity = digests.of_values(benchmark.model_dump(mode="json", exclude={"published"}))
    folder = Unkeyed(Path(plan.config.results, "downloads", "benchmarks", identity))
    if benchmark.needs_download():
        download = plan.job(download_benchmark, Needs(600, 4000), benchmark=name)(
            benchmark=benchmark, folder=folder
        )
        download.is_shareable, downloaded = False, download.file("done")
    # Published scores are of whole tasks, so their sizes are the ones to control for.
    is_whole = settings.benchmarks[name].published
    job = plan.job(build_tasks, Needs(60, task_needs(plan).mb), benchmark=name)(
        benchmark=benchmark,
        limits=TaskLimits(rows=None, features=None) if is_whole else settings.limits,
        corpus=plan_corpus(plan, benchmark.corpus) if isinstance(benchmark, Derived) else None,
        downloaded=downloaded,
        folder=folder,
    )
    job.config_key = key
    return job.file("tasks")


def download_benchmark(context: Context, benchmark: Benchmark, folder: Unkeyed) -> None:
    folder.value.mkdir(parents=True, exist_ok=True)
    benchmark.download(folder.value)
    note_download(context, folder.value)


def build_tasks(
    context: Context,
    benchmark: Benchmark,
    limits: TaskLimits,
    corpus: CorpusFiles | None,
    downloaded: AnyPath | None,
    folder: Unkeyed,
) -> None:
    if corpus and isinstance(benchmark, Derived):
        derived = derive_tasks(corpus.open(), benchmark.tasks, limits, benchmark.seed)
        return write_shard(derived, context.out("tasks"))
    write_shard(benchmark.records(folder.value, limits), context.out("tasks"))
