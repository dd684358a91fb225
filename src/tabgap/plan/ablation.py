"""`prior_ablation`: `train`'s study of a base prior and its fits, on tasks that no fit saw."""

from collections.abc import Mapping, Sequence
from itertools import chain

from tabgap import stored
from tabgap.corpora.corpus import Corpus, CorpusFiles
from tabgap.errors import TabgapError
from tabgap.features.sets import FeatureSet
from tabgap.fitting.ablation import beside_gaps, unseen_tasks
from tabgap.fitting.settings import BASE, FITTED, INDEPENDENT
from tabgap.fitting.splits import read_parts
from tabgap.gap.comparison import compare
from tabgap.gap.results import Comparison
from tabgap.gap.settings import ComparisonSettings
from tabgap.plan.corpora import plan_corpus
from tabgap.plan.fitting import plan_fit
from tabgap.plan.gap import DISCRIMINATING
from tabgap.plan.planner import Planner, Stage, files
from tabgap.plan.study import Setup, Study, Trainee, plan_study
from tabgap.plan.tasks import plan_tasks, task_needs
from tabgap.plan.training import RESULTS, compare_models, predict_for_scale
from tabgap.runs.job import Context, Needs, Timeout
from tabgap.stored import AnyPath
from tabgap.tables.shards import read_records
from tabgap.tasks.prepared import write_tasks
from tabgap.tasks.task import Task, TaskLimits
from tabgap.training.seen import is_of_unknown_origin
from tabgap.training.verdict import Terms


def plan_prior_ablation(plan: Planner) -> Stage:
    config, fit, settings = plan.config, plan.config.fit_prior, plan.config.prior_ablation
    for name in set(settings.benchmarks) - set(config.performance.benchmarks):
        raise TabgapError(
            f"bad config: prior_ablation.benchmarks: performance.benchmarks has no {name!r}"
        )
    corpus = plan_corpus(plan, fit.against[0])
    learnt = plan_fit(plan, fit.against[0], fit.splits[0])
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
    learner = settings.training.learner.model_copy(update={"inference": settings.inference})
    setup = Setup(learner, settings.training, "classification", settings.inference.device)
    timeout = Timeout(config.performance.timeout)
    study = Study("ablation", settings.seeds, setup, tasks, timeout=timeout)
    trained = plan_study(plan, study, priors)
    scale = plan.job(predict_for_scale, task_needs(plan), suite="ablation", shard=0)(
        tasks=tasks, problem="classification", share=(0, 1)
    )
    compared = plan.job(compare_models, Needs(10, 3000), study="ablation")(
        trained=trained,
        baselines=[scale.file("predictions")],
        tasks=tasks,
        metric="auc",
        steps=settings.training.steps,
        reference=None,
        varied={},
        unknown_origin=[row for row in priors if is_of_unknown_origin(priors[row].prior)],
    )
    gaps = [
        plan.job(measure_ablation, Needs(30, 3000, 0, DISCRIMINATING), seed=seed)(
            shards={row: trained[row].models[seed].shards for row in trained},
            corpus=corpus,
            parts=learnt.file("parts"),
            full=plan.feature_sets()["full"],
            settings=config.comparison,
            seed=seed,
        ).file("gaps")
        for seed in settings.seeds
    ]
    reduced = plan.job(reduce_ablation)(
        results=compared.file("results"), differences=compared.file("differences"), gaps=gaps
    )
    inputs = files(compared, *RESULTS) | files(reduced, "prior_ablation")
    terms = Terms("auc", settings.training, learner.title, "those that the fit did not see", "all")
    return Stage("prior_ablation", inputs, {"fit": fit, "terms": terms}, [corpus])


def gather_unseen_tasks(
    context: Context,
    corpus: CorpusFiles,
    parts: AnyPath,
    benchmarks: Mapping[str, AnyPath],
    derived: int,
    limits: TaskLimits,
) -> None:
    records = unseen_tasks(corpus.open(), read_parts(parts), benchmarks, derived, limits)
    tasks = [
        Task.with_random_splits(task.id, task.table, [0], task.source, task.id.partition("/")[0])
        for task in records
        if task.table
    ]
    write_tasks(tasks, context.out("tasks"), [record for record in records if not record.table])


def measure_ablation(
    context: Context,
    shards: Mapping[str, Sequence[AnyPath]],
    corpus: CorpusFiles,
    parts: AnyPath,
    full: FeatureSet,
    settings: ComparisonSettings,
    seed: int,
) -> None:
    drawn = [Corpus.of_records(row, chain(*map(read_records, shards[row]))) for row in shards]
    part = read_parts(parts)
    test = corpus.open().only(part.index[part == "test"])
    compare(drawn, test, {"full": full}, settings, seed).requiring("full").save(context.out("gaps"))


def reduce_ablation(
    context: Context, results: AnyPath, differences: AnyPath, gaps: Sequence[AnyPath]
) -> None:
    scores, pairs = stored.read_frame(results), stored.read_frame(differences)
    context.publish(prior_ablation=beside_gaps(scores, pairs, Comparison.load(*gaps)))
