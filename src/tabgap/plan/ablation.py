"""The jobs of `prior_ablation`: a small TabICL for each prior and seed, scored on unseen tasks."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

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
from tabgap.plan.gap import DISCRIMINATING
from tabgap.plan.planner import Planner, Stage, files
from tabgap.plan.tasks import plan_tasks, task_needs
from tabgap.plan.training import Model, Study, Trainee, plan_models, plan_seen, read_scores
from tabgap.runs.job import Context, Needs, Timeout
from tabgap.stored import AnyPath, read_frame
from tabgap.tables.shards import list_shard, read_records, write_shard
from tabgap.tasks.task import TaskLimits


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
    base, fitted = plan.prior(fit.base, "fit_prior.base"), files(learnt, "prior")
    priors = {
        BASE: Trainee(base),
        FITTED: Trainee(base, fitted),
        INDEPENDENT: Trainee(base, fitted, dependence=False),
    } | {name: Trainee(plan.prior(name, "prior_ablation.priors")) for name in settings.priors}
    study = Study(
        "ablation",
        settings.seeds,
        settings.training,
        "classification",
        tasks,
        "all",
        "tabgap.training.pretraining.train",
        "tabgap.training.inference.score_tabicl",
    )
    scoring = {"inference": settings.inference, "timeout": Timeout(config.performance.timeout)}
    models = {row: plan_models(plan, study, row, prior, **scoring) for row, prior in priors.items()}
    gaps = [
        plan.job(measure_ablation, Needs(30, 3000, 0, DISCRIMINATING), seed=seed)(
            shards={row: of[at].shards for row, of in models.items()},
            corpus=corpus,
            parts=learnt.file("parts"),
            full=plan.feature_sets()["full"],
            settings=config.comparison,
            seed=seed,
        ).file("gaps")
        for at, seed in enumerate(settings.seeds)
    ]
    seen = plan_seen(plan, study, priors, models)
    reduced = plan.job(reduce_ablation)(tasks=tasks, models=models, gaps=gaps, seen=seen)
    inputs: dict[str, Any] = {
        "training": {row: [model.training for model in of] for row, of in models.items()}
    }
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


def measure_ablation(
    context: Context,
    shards: Mapping[str, Sequence[AnyPath]],
    corpus: CorpusFiles,
    parts: AnyPath,
    full: FeatureSet,
    settings: ComparisonSettings,
    seed: int,
) -> None:
    drawn = [Corpus.of_records(row, chain(*map(read_records, of))) for row, of in shards.items()]
    part = read_parts(parts)
    test = corpus.open().only(part.index[part == "test"])
    compare(drawn, test, {"full": full}, settings, seed).requiring("full").save(context.out("gaps"))


def reduce_ablation(
    context: Context,
    tasks: AnyPath,
    models: Mapping[str, Sequence[Model]],
    gaps: Sequence[AnyPath],
    seen: Mapping[str, AnyPath],
) -> None:
    from tabgap.fitting.ablation import ablation_tables

    copies = {row: read_frame(path) for row, path in seen.items()}
    measured = Comparison.load(*gaps)
    context.publish(**ablation_tables(read_scores(models), measured, list_shard(tasks), copies))
