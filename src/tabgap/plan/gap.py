"""The jobs of `all` and `ranking`: the comparison's steps, for each pair, feature set and seed."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import pandas as pd

from tabgap import stored
from tabgap.corpora.corpus import CorpusFiles, in_both
from tabgap.errors import TooFewTables
from tabgap.features.samples import read_note, read_samples, write_samples
from tabgap.features.sets import FEATURE_SETS, FeatureSet
from tabgap.gap import comparison, sampling
from tabgap.gap.coverage import by_table
from tabgap.gap.results import COVERAGE, REPLAYS, Comparison, ranking_tables, replay_notice
from tabgap.gap.settings import (
    ComparisonSettings,
    CoverageSettings,
    Measuring,
    Sampling,
    Viewing,
)
from tabgap.plan.corpora import plan_corpus
from tabgap.plan.planner import Planner, Stage, files
from tabgap.runs.job import Context, File, Needs
from tabgap.stored import AnyPath

EVERY_TABLE = "all"
"""In place of a seed: the features of both whole corpora."""
_DISCRIMINATING = ("xgboost",)


@dataclass(frozen=True)
class Pair:
    a: CorpusFiles
    b: CorpusFiles | str
    """Another corpus, or the name of a yardstick of A."""
    kin: AnyPath | None = None

    @property
    def names(self) -> dict[str, str]:
        return {"a": self.a.name, "b": self.b if isinstance(self.b, str) else self.b.name}


def plan_gap(plan: Planner) -> Stage:
    config, sets = plan.config, plan.feature_sets()
    corpora = {name: plan_corpus(plan, name) for name in config.paired_corpora()}
    pairs = [plan_pair(plan, corpora[a], corpora[b]) for a, b in config.pairs]
    # A prior's tables have no sources to split by.
    yardsticks = [
        Pair(corpus, kind)
        for name, corpus in corpora.items()
        for kind in sampling.YARDSTICKS[: 1 if config.corpora[name].is_synthetic else 2]
    ]
    results = [
        result
        for compared, own in ((pairs, sets), (yardsticks, {"full": sets["full"]}))
        for pair in compared
        for name in own
        for result in _plan_seeds(plan, pair, name)
    ]
    reduced = plan.job(reduce_comparisons)(results=results)
    located = [
        plan.job(locate_tables, Needs(15, 1500), **pair.names)(
            features=plan_features(plan, pair, "full", EVERY_TABLE),
            names=sets["full"].names(config.features),
            settings=config.coverage,
        ).file("located")
        for pair in pairs
    ]
    listed = plan.job(reduce_by_table)(pairs=pairs, located=located)
    inputs: dict[str, File | list[File]] = {
        **files(reduced, "auc", "coverage", "importances", "ablation", "coverage_curves"),
        **files(reduced, "not_compared"),
        **files(listed, "by_table", "in_both"),
    }
    for position, pair in enumerate(pairs):
        inputs[f"features_{position}"] = plan_features(plan, pair, "full", config.seeds[0])
    settings = {
        "pairs": config.pairs,
        "feature_sets": list(sets),
        "features": config.features,
        "published": config.published,
    }
    return Stage("gap", inputs, settings, list(corpora.values()))


def plan_pair(plan: Planner, a: CorpusFiles, b: CorpusFiles) -> Pair:
    job = plan.job(find_kin, Needs(30, 2000), a=a.name, b=b.name)(a=a, b=b)
    return Pair(a, b, job.file("kin"))


def plan_features(plan: Planner, pair: Pair, feature_set: str, draw: int | str) -> list[File]:
    """The files that hold a feature set, and those that are computed with it, for one sample."""
    config, batch = plan.config, FEATURE_SETS[feature_set].batch or feature_set
    # The whole batch, whichever of its sets are asked for, so that asking for another reruns none.
    sets = {name: each for name, each in FEATURE_SETS.items() if (each.batch or name) == batch}
    if draw == EVERY_TABLE or isinstance(pair.b, str):
        sets = {feature_set: sets[feature_set]}
    size = None if draw == EVERY_TABLE else config.sample_size
    needs = Needs(10 + config.pool / config.feature_shards / 2000, 1500)
    return [
        plan.job(featurize, needs, **pair.names, draw=draw, batch=batch, shard=shard)(
            pair=pair,
            sets=sets,
            drawing=Sampling(sample_size=size, match_rows=config.match_rows),
            viewing=config.comparison.viewing,
            seed=0 if draw == EVERY_TABLE else int(draw),
            share=(shard, config.feature_shards),
        ).file("features")
        for shard in range(config.feature_shards)
    ]


def _plan_seeds(plan: Planner, pair: Pair, feature_set: str) -> list[File]:
    config = plan.config
    minutes = 10 + config.pool * config.bootstrap_rounds / 20_000
    needs = Needs(minutes, 1000 + config.pool / 200, imports=_DISCRIMINATING)
    return [
        plan.job(compare, needs, **pair.names, seed=seed, feature_set=feature_set)(
            features=plan_features(plan, pair, feature_set, seed),
            feature_set=feature_set,
            names=FEATURE_SETS[feature_set].names(config.features),
            settings=config.comparison.measuring,
            seed=seed,
            is_required=feature_set == "full" and not isinstance(pair.b, str),
        ).file("result")
        for seed in config.seeds
    ]


def find_kin(context: Context, a: CorpusFiles, b: CorpusFiles) -> None:
    stored.write_frame(sampling.kinship(a.open(), b.open()), context.out("kin"))


def featurize(
    context: Context,
    pair: Pair,
    sets: Mapping[str, FeatureSet],
    drawing: Sampling,
    viewing: Viewing,
    seed: int,
    share: tuple[int, int],
) -> None:
    a, note = pair.a.open(), {"a": pair.a.name, "b": sampling.shown_as(**pair.names)}
    if isinstance(pair.b, str):
        try:
            sides = comparison.draw_yardstick(a, pair.b, drawing, seed)
        except TooFewTables as error:  # the pair's own comparison can stand without it
            return write_samples({}, context.out("features"), note | {"refused": str(error)})
    else:
        kin = [stored.read_frame(pair.kin)] if pair.kin else []
        sides = comparison.draw([a], pair.b.open(), drawing, seed, kin)
    of_a, of_b = (comparison.featurize(side, sets, viewing, seed, share) for side in sides)
    sizes = {"n": of_a.tables, "copied": of_a.copied}
    write_samples({"a": of_a.samples, "b": of_b.samples}, context.out("features"), note | sizes)


def compare(
    context: Context,
    features: Sequence[AnyPath],
    feature_set: str,
    names: Sequence[str],
    settings: Measuring,
    seed: int,
    is_required: bool,
) -> None:
    if "refused" in (note := read_note(features[0])):
        result = comparison.refused([note["a"]], note["b"], [feature_set], seed, note["refused"])
    else:
        samples = {side: {feature_set: read_samples(features, side, feature_set)} for side in "ab"}
        sides = [
            comparison.Features(note[at], note["n"], note["copied"], samples[at]) for at in "ab"
        ]
        result = comparison.measure(sides, feature_set, names, settings, seed)
    (result.requiring(feature_set) if is_required else result).save(context.out("result"))


def reduce_comparisons(context: Context, results: Sequence[AnyPath]) -> None:
    joined = Comparison.load(*results)
    context.publish(
        auc=joined.summary(["auc"]),
        coverage=joined.summary(COVERAGE),
        importances=joined.averaged("importances", "feature"),
        ablation=joined.averaged("ablation", "k", "quantile"),
        coverage_curves=joined.averaged("coverage_curves", "radius_multiple"),
        not_compared=joined.refusals(),
    )


def locate_tables(
    context: Context, features: Sequence[AnyPath], names: Sequence[str], settings: CoverageSettings
) -> None:
    a, b = (read_samples(features, side, "full") for side in "ab")
    stored.write_frame(by_table(a, b, settings, names), context.out("located"))


def reduce_by_table(context: Context, pairs: Sequence[Pair], located: Sequence[AnyPath]) -> None:
    def by_pair(paths: Sequence[AnyPath]) -> pd.DataFrame:
        names = [tuple(pair.names.values()) for pair in pairs]
        frames = dict(zip(names, map(stored.read_frame, paths), strict=True))
        return pd.concat(frames, names=["a", "b"]).reset_index(["a", "b"])

    opened = [(pair.a.open(), pair.b.open()) for pair in pairs if not isinstance(pair.b, str)]
    kin = by_pair([pair.kin for pair in pairs if pair.kin])
    context.publish(by_table=by_pair(located), in_both=in_both(opened), related=kin)


def plan_ranking(plan: Planner) -> Stage:
    config, ranking = plan.config, plan.config.ranking
    sets = {name: each for name, each in plan.feature_sets().items() if name in ("full", "task")}
    minutes = 10 + len(ranking.priors) * config.pool * config.bootstrap_rounds / 50_000
    results, corpora = [], []
    for against in ranking.against:
        real = plan_corpus(plan, against)
        priors = {
            name: plan_corpus(plan, name, None if name in ranking.own_shapes else against)
            for name in ranking.priors
            if name != against
        }
        corpora += [*priors.values(), real]
        results += [
            plan.job(score_priors, Needs(minutes, imports=_DISCRIMINATING), b=against, seed=seed)(
                pairs={name: plan_pair(plan, prior, real) for name, prior in priors.items()},
                real=real,
                sets=sets,
                settings=config.comparison,
                seed=seed,
            ).file("result")
            for seed in config.seeds
        ]
    reduced = plan.job(reduce_ranking)(results=results)
    inputs = files(reduced, "ranking", "differences", "not_ranked")
    return Stage("ranking", inputs, {"settings": ranking}, corpora)


def score_priors(
    context: Context,
    pairs: Mapping[str, Pair],
    real: CorpusFiles,
    sets: Mapping[str, FeatureSet],
    settings: ComparisonSettings,
    seed: int,
) -> None:
    """A prior that replays the corpus is compared alone, so that it cannot shrink the others' n."""
    corpus, honest, results = real.open(), [], []
    for name, pair in pairs.items():
        prior, kin = pair.a.open(name), stored.read_frame(pair.kin or "")
        if (copied := comparison.share_copied(prior, kin)) <= REPLAYS:
            honest.append((prior, kin))
            continue
        notice = replay_notice(name, corpus.name, copied)
        result = comparison.refused([name], corpus.name, sets, seed, notice)
        with suppress(TooFewTables):  # exact copies are left out, which may leave no table
            result = comparison.compare([prior], corpus, sets, settings, seed, [kin])
        results.append(result)
    if honest:
        priors, kins = zip(*honest, strict=True)
        results.append(comparison.compare(priors, corpus, sets, settings, seed, kins))
        results[-1].requiring("full")
    Comparison.joined(results).save(context.out("result"))


def reduce_ranking(context: Context, results: Sequence[AnyPath]) -> None:
    context.publish(**ranking_tables(Comparison.load(*results)))
