"""The jobs of `prior_ablation`: a small TabICL for each prior and seed, scored on unseen tasks."""

from collections.abc import Mapping, Sequence

import pandas as pd

from tabgap import stored
from tabgap.corpora.corpus import Corpus, CorpusFiles
from tabgap.errors import TabgapError
from tabgap.features.sets import FeatureSet
from tabgap.fitting.settings import BASE, FITTED, INDEPENDENT
from tabgap.fitting.splits import read_parts
from tabgap.gap.comparison import compare
from tabgap.gap.results import Comparison
from tabgap.gap.settings import ComparisonSettings
from tabgap.plan.corpora import plan_corpus
from tabgap.plan.fitting import plan_fit
from tabgap.plan.planner import Planner, Stage, files
from tabgap.plan.tasks import plan_tasks, task_needs
from tabgap.priors.fitted import Fitted
from tabgap.runs.job import Context, File, Needs, Timeout
from tabgap.stored import AnyPath
from tabgap.tables.shards import list_shard, read_records, write_shard
from tabgap.tables.source import Source
from tabgap.tasks.task import TaskLimits, read_tasks
from tabgap.training.prior_tables import draw_training_tables
from tabgap.training.settings import InferenceSettings, TrainingSettings


def plan_prior_ablation(plan: Planner) -> Stage:
    config, fit, settings = plan.config, plan.config.fit_prior, plan.config.prior_ablation
    for name in set(settings.benchmarks) - set(config.performance.benchmarks):
        raise TabgapError(
            f"bad config: prior_ablation.benchmarks: performance.benchmarks has no {name!r}"
        )
    corpus, learnt = (
        plan_corpus(plan, fit.against[0]),
        plan_fit(plan, fit.against[0], fit.splits[0]),
    )
    tasks = plan.job(gather_unseen_tasks, task_needs(plan))(
        corpus=corpus,
        parts=learnt.file("parts"),
        benchmarks={name: plan_tasks(plan, name) for name in settings.benchmarks},
        derived=settings.derived_tasks,
        limits=config.performance.limits,
    ).file("tasks")
    # Each row of the table, with the corpus whose prior it draws from or is fitted over.
    rows = dict.fromkeys([BASE, FITTED, INDEPENDENT], fit.base) | {n: n for n in settings.priors}
    count, steps = settings.training.tables.count, settings.training.steps
    needs = Needs(20 + count / 50 + steps / 100, 1500 + count / 10)
    scored, summaries = [], []
    for seed in settings.seeds:
        trained = {
            row: plan.job(train_on_prior, needs, prior=row, seed=seed)(
                prior=plan.prior(name, "prior_ablation.priors"),
                fitted=learnt.file("prior") if row in (FITTED, INDEPENDENT) else None,
                name=row,
                settings=settings.training,
                seed=seed,
            )
            for row, name in rows.items()
        }
        summaries += [job.file("summary") for job in trained.values()]
        scored.append(
            plan.job(score_ablation, task_needs(plan), seed=seed)(
                models={row: files(job, "drawn", "checkpoint") for row, job in trained.items()},
                tasks=tasks,
                inference=settings.inference,
                corpus=corpus,
                parts=learnt.file("parts"),
                full=plan.feature_sets()["full"],
                settings=config.comparison,
                seed=seed,
                timeout=Timeout(config.performance.timeout),
            )
        )
    reduced = plan.job(reduce_ablation)(
        tasks=tasks,
        scores=[job.file("scores") for job in scored],
        gaps=[job.file("gaps") for job in scored],
    )
    inputs: dict[str, File | list[File]] = {"training": summaries}
    inputs |= files(reduced, "prior_ablation", "ablation_differences", "ablation_left_out")
    return Stage("prior_ablation", inputs, {"fit": fit, "training": settings.training}, [corpus])


def gather_unseen_tasks(
    context: Context,
    corpus: CorpusFiles,
    parts: AnyPath,
    benchmarks: Mapping[str, AnyPath],
    derived: int,
    limits: TaskLimits,
) -> None:
    from tabgap.fitting.ablation import unseen_tasks

    tasks = unseen_tasks(corpus.open(), read_parts(parts), benchmarks, derived, limits)
    write_shard(tasks, context.out("tasks"))


def train_on_prior(
    context: Context,
    prior: Source,
    fitted: AnyPath | None,
    name: str,
    settings: TrainingSettings,
    seed: int,
) -> None:
    from tabgap.training.pretraining import train

    prior = Fitted.over(prior, fitted, dependence=name == FITTED) if fitted else prior
    write_shard(
        records := list(draw_training_tables(prior, settings.tables, seed)), context.out("drawn")
    )
    tables = {record.id: record.table for record in records if record.table}
    summary = train(
        tables, (of.reason for of in records), settings, seed, context.out("checkpoint")
    )
    stored.write_json({"prior": name, "seed": seed} | summary, context.out("summary"))


def score_ablation(
    context: Context,
    models: Mapping[str, Mapping[str, AnyPath]],
    tasks: AnyPath,
    inference: InferenceSettings,
    corpus: CorpusFiles,
    parts: AnyPath,
    full: FeatureSet,
    settings: ComparisonSettings,
    seed: int,
    timeout: Timeout,
) -> None:
    from tabgap.training.inference import score_checkpoint

    tables, part = list(read_tasks(tasks)), read_parts(parts)
    scores = [
        score_checkpoint(of["checkpoint"], tables, [seed], inference, timeout=timeout).assign(
            prior=name
        )
        for name, of in models.items()
    ]
    stored.write_frame(pd.concat(scores), context.out("scores"))
    drawn = [Corpus.of_records(name, read_records(of["drawn"])) for name, of in models.items()]
    test = corpus.open().only(part.index[part == "test"])
    compare(drawn, test, {"full": full}, settings, seed).requiring("full").save(context.out("gaps"))


def reduce_ablation(
    context: Context, tasks: AnyPath, scores: Sequence[AnyPath], gaps: Sequence[AnyPath]
) -> None:
    from tabgap.fitting.ablation import ablation_tables

    tables = ablation_tables(stored.read_frames(scores), Comparison.load(*gaps), list_shard(tasks))
    context.publish(**tables)
