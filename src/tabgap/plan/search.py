"""The jobs of `grid_search` and `optimize`.

The grid is drawn by slot, so that each distinct table is drawn once, and scored by sample.
"""

from collections.abc import Mapping, Sequence

import pandas as pd

from tabgap import stored
from tabgap.corpora.corpus import Corpus, CorpusFiles
from tabgap.errors import TabgapError
from tabgap.features.sets import FeatureSet
from tabgap.gap.settings import ComparisonSettings, CoverageSettings, Viewing
from tabgap.plan.corpora import plan_corpus
from tabgap.plan.planner import Planner, Stage, files
from tabgap.priors.prior import Prior
from tabgap.runs.job import Context, File, Job, Needs, Timeout
from tabgap.search import grid, reduction, validation
from tabgap.search.evaluator import Evaluator, search_slots, unseen
from tabgap.search.space import Axis, check_axes
from tabgap.seeds import seed_for
from tabgap.stored import AnyPath


def plan_grid_search(plan: Planner) -> Stage:
    config, settings = plan.config, plan.config.grid
    prior, real = _searched(plan, settings.axes, "grid.axes"), plan_corpus(plan, settings.against)
    viewing, slots = config.comparison.viewing, (settings.tables, settings.seed)
    planned = plan.job(plan_grid, Needs(10, 1500))(
        prior=prior, axes=settings.axes, resolution=settings.resolution
    )
    drawn = [
        plan.job(draw_grid, Needs(120, 800, 1200, prior.imports, threads=16), shard=shard)(
            prior=prior,
            settings=planned.file("settings"),
            real=real.index,
            slots=slots,
            share=(shard, settings.draw_shards),
            timeout=Timeout(settings.timeout),
        )
        for shard in range(settings.draw_shards)
    ]
    described = [
        plan.job(featurize_grid, Needs(15), shard=shard)(
            tables=job.file("tables"), viewing=viewing, shard=shard
        )
        for shard, job in enumerate(drawn)
    ]
    scored = [
        plan.job(score_grid, Needs(60, 1500, 200, ("xgboost",), threads=16), shard=shard)(
            features=[job.file("features") for job in described],
            lookups=[job.file("lookup") for job in drawn],
            uses=planned.file("uses"),
            real=real,
            slots=slots,
            viewing=viewing,
            share=(shard, settings.score_shards),
        )
        for shard in range(settings.score_shards)
    ]
    _extended_by(drawn, "settings")
    _extended_by(described, "tables")
    _extended_by(scored, "features", "lookups", "uses")
    reduced = plan.job(reduce_grid, Needs(10, 2000))(
        scores=[job.file("scores") for job in scored],
        axes=settings.axes,
        resolution=settings.resolution,
        top=settings.validation.top,
    )
    candidates = reduced.file("candidates")
    results = _plan_validation(plan, prior, settings.tables, "grid", candidates)
    top = plan.job(rank_grid)(candidates=candidates, results=results)
    inputs = files(top, "grid_top") | files(reduced, "sensitivity", "configurations")
    shown = {"prior": settings.prior, "against": real.name, "is_paper": bool(config.published)}
    return Stage("grid_search", inputs, shown, [real])


def plan_optimize(plan: Planner) -> Stage:
    config, settings, optimize = plan.config, plan.config.grid, plan.config.optimize
    axes = optimize.space(settings, config.corpora[settings.prior].source)
    prior, real = _searched(plan, axes, "optimize.axes"), plan_corpus(plan, settings.against)
    budgets = {  # runs, trials a run, and tables a trial
        "tpe": (1, optimize.tpe_trials, settings.tables),
        "genetic": (1, optimize.population * optimize.generations, settings.tables),
        "joint": (optimize.joint_runs, optimize.joint_trials, optimize.joint_tables),
    }
    jobs = [
        plan.job(run_optimiser, Needs(10 + trials / 4, 2000), optimiser=optimiser, number=run)(
            prior=prior,
            real=real,
            slots=(tables, settings.seed),
            viewing=config.comparison.viewing,
            coverage=config.coverage,
            run=(optimiser, run),
            axes=axes,
            budget=(trials, optimize.population if optimiser == "genetic" else 0),
            timeout=Timeout(settings.timeout),
        )
        for optimiser, (runs, trials, tables) in budgets.items()
        for run in range(runs)
    ]
    _extended_by(jobs, "axes", "budget")
    reduced = plan.job(reduce_trials)(trials=[job.file("trials") for job in jobs])
    # All winners are validated on the same families: those that no optimiser saw.
    seen, candidates = max(tables for *_, tables in budgets.values()), reduced.file("candidates")
    results = _plan_validation(plan, prior, seen, "optimize", candidates)
    top = plan.job(rank_optimisers)(candidates=candidates, results=results)
    inputs = files(reduced, "optimize_trials") | files(top, "optimize_top")
    return Stage("optimize", inputs, {"prior": settings.prior}, [real])


def _searched(plan: Planner, axes: Mapping[str, Axis], key: str) -> Prior:
    """The prior that `grid` names, once it is known to take every point of the axes."""
    settings = plan.config.grid
    try:
        return check_axes(plan.config.corpora[settings.prior], axes, settings.resolution, key)
    except TabgapError as error:
        raise TabgapError(f"bad config: {error}") from None


def _plan_validation(
    plan: Planner, prior: Prior, seen: int, search: str, candidates: File
) -> list[File]:
    """Each repeat of a search's candidates, and of the prior as it is configured."""
    config, settings = plan.config, plan.config.grid.validation
    minutes = 10 + settings.top * (settings.tables / 500 + settings.bootstrap_rounds / 100)
    needs = Needs(minutes, 2000, 1200, (*prior.imports, "xgboost"), threads=8)
    changed = {"sample_size": settings.tables, "bootstrap_rounds": settings.bootstrap_rounds}
    jobs = [
        plan.job(validate, needs, seen=seen, search=name, repeat=repeat)(
            prior=prior,
            candidates=file,
            real=plan_corpus(plan, config.grid.against),
            slots=(seen, config.grid.seed),
            full=plan.feature_sets()["full"],
            settings=config.comparison.model_copy(update=changed | {"match_rows": True}),
            repeat=(name, repeat),
            timeout=Timeout(config.grid.timeout),
        )
        for name, file in {search: candidates, "default": None}.items()
        for repeat in range(settings.repeats)
    ]
    return [job.file("results") for job in _extended_by(jobs, "candidates")]


def _extended_by(jobs: list[Job], *arguments: str) -> list[Job]:
    for job in jobs:
        job.extends = arguments
    return jobs


def plan_grid(context: Context, prior: Prior, axes: Mapping[str, Axis], resolution: int) -> None:
    settings, uses = grid.distinct_settings(prior, axes, resolution)
    stored.write_json(settings, context.out("settings"))
    stored.write_frame(pd.DataFrame({"setting": uses}), context.out("uses"))


def draw_grid(
    context: Context,
    prior: Prior,
    settings: AnyPath,
    real: AnyPath,
    slots: tuple[int, int],
    share: tuple[int, int],
    timeout: Timeout,
) -> None:
    part = search_slots(Corpus(real), *slots)[share[0] :: share[1]]
    paths = context.out("tables"), context.out("lookup")
    grid.draw_shard(
        prior, stored.read_json(settings), part, paths, context.threads, timeout, context.scratch
    )


def featurize_grid(context: Context, tables: AnyPath, viewing: Viewing, shard: int) -> None:
    """`shard` gives each job a scratch folder of its own."""
    features = grid.featurize_shard(tables, viewing, context.scratch)
    stored.write_frame(features, context.out("features"))


def score_grid(
    context: Context,
    features: Sequence[AnyPath],
    lookups: Sequence[AnyPath],
    uses: AnyPath,
    real: CorpusFiles,
    slots: tuple[int, int],
    viewing: Viewing,
    share: tuple[int, int],
) -> None:
    corpus = real.open()
    scores = grid.score_shard(
        Evaluator(corpus, search_slots(corpus, *slots), viewing),
        stored.read_frames(features),
        [stored.read_frame(path) for path in lookups],
        stored.read_frame(uses).setting.to_numpy(),
        share,
        context.threads,
        context.scratch,
    )
    stored.write_frame(scores, context.out("scores"))


def reduce_grid(
    context: Context, scores: Sequence[AnyPath], axes: Mapping[str, Axis], resolution: int, top: int
) -> None:
    configurations = reduction.join_scores(stored.read_frames(scores), axes, resolution)
    best = reduction.best_samples(configurations, axes, resolution, top)
    stored.write_frame(configurations, context.out("configurations"))
    stored.write_json(dict(enumerate(best, start=1)), context.out("candidates"))
    context.publish(sensitivity=reduction.sensitivity(configurations, axes))


def run_optimiser(
    context: Context,
    prior: Prior,
    real: CorpusFiles,
    slots: tuple[int, int],
    viewing: Viewing,
    coverage: CoverageSettings,
    run: tuple[str, int],
    axes: Mapping[str, Axis],
    budget: tuple[int, int],
    timeout: Timeout,
) -> None:
    """Each score is kept in the scratch folder, for a run that was killed or is given more."""
    from tabgap.search.optimisers import optimise

    sharing = prior.sharing()
    sharing.load()
    corpus = real.open()
    evaluator = Evaluator(corpus, search_slots(corpus, *slots), viewing)
    trials = optimise(
        run[0],
        lambda changes: evaluator.evaluate(sharing, changes, coverage),
        axes,
        *budget,
        seed_for(run[0], slots[1], run[1]) % 2**32,
        context.scratch / "journal",
        timeout,
        prior.prepare,
    )
    named = trials.assign(optimiser=run[0], run=run[1])[["optimiser", "run", *trials]]
    stored.write_frame(named, context.out("trials"))


def reduce_trials(context: Context, trials: Sequence[AnyPath]) -> None:
    from tabgap.search.optimisers import best_trials

    joined = stored.read_frames(trials)
    context.publish(optimize_trials=joined)
    stored.write_json(best_trials(joined), context.out("candidates"))


def validate(
    context: Context,
    prior: Prior,
    candidates: AnyPath | None,
    real: CorpusFiles,
    slots: tuple[int, int],
    full: FeatureSet,
    settings: ComparisonSettings,
    repeat: tuple[str, int],
    timeout: Timeout,
) -> None:
    """`repeat` names the search too, so that no two jobs share a scratch folder."""
    named = stored.read_json(candidates) if candidates else validation.DEFAULT
    corpus = real.open()
    held_out = corpus.only(unseen(corpus, search_slots(corpus, *slots)).index)
    run = validation.Repeat(prior, held_out, full, settings, slots[1], repeat[1], timeout)
    changes = {name: candidate["changes"] for name, candidate in named.items()}
    results = run.results(changes, context.threads, context.scratch)
    stored.write_json(results, context.out("results"))


def rank_grid(context: Context, candidates: AnyPath, results: Sequence[AnyPath]) -> None:
    context.publish(grid_top=_validated("rank", candidates, results))


def rank_optimisers(context: Context, candidates: AnyPath, results: Sequence[AnyPath]) -> None:
    context.publish(optimize_top=_validated("optimiser", candidates, results))


def _validated(label: str, candidates: AnyPath, results: Sequence[AnyPath]) -> pd.DataFrame:
    named = stored.read_json(candidates) | validation.DEFAULT
    return validation.validated_table(label, named, list(map(stored.read_json, results)))
