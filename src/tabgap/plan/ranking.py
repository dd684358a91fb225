"""The jobs of `ranking`: several priors against one sample of each real corpus."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import pairwise

import pandas as pd

from tabgap import stored
from tabgap.corpora.corpus import CorpusFiles
from tabgap.errors import TooFewTables
from tabgap.features.sets import FEATURE_SETS, PARTS, FeatureSet
from tabgap.gap import comparison, diagnosis, sampling
from tabgap.gap.diagnosis import DIAGNOSED
from tabgap.gap.results import REPLAYS, Comparison, ranking_tables, replay_notice
from tabgap.gap.settings import ComparisonSettings
from tabgap.plan.corpora import plan_corpus
from tabgap.plan.gap import DISCRIMINATING, Pair, plan_pair, plan_seeds
from tabgap.plan.planner import Planner, Stage, files
from tabgap.runs.job import Context, Needs
from tabgap.stored import AnyPath


def plan_ranking(plan: Planner) -> Stage:
    config, ranking = plan.config, plan.config.ranking
    sets = {name: FEATURE_SETS[name] for name in plan.feature_sets() if name in ("full", *PARTS)}
    diagnosed = {name: FEATURE_SETS[name] for name in DIAGNOSED}
    minutes = 10 + len(ranking.priors) * config.pool * config.bootstrap_rounds / 50_000
    scored, corpora, yardsticks = [], [], []
    for against in ranking.against:
        real = plan_corpus(plan, against)
        priors = {
            name: plan_corpus(plan, name, None if name in ranking.own_shapes else against)
            for name in ranking.priors
            if name != against
        }
        corpora += [*priors.values(), real]
        yardsticks += plan_seeds(plan, Pair(real, sampling.SELF), "full")
        scored += [
            plan.job(score_priors, Needs(minutes, imports=DISCRIMINATING), b=against, seed=seed)(
                pairs={name: plan_pair(plan, prior, real) for name, prior in priors.items()},
                real=real,
                sets=sets,
                settings=config.comparison,
                seed=seed,
                diagnosed=diagnosed if seed == config.seeds[0] else {},
                names={name: config.display_names.get(name, name) for name in priors},
            )
            for seed in config.seeds
        ]
    reduced = plan.job(reduce_ranking)(
        results=[job.file("result") for job in scored],
        traits=[job.file("traits") for job in scored],
        yardsticks=yardsticks,
    )
    inputs = files(reduced, "ranking", "differences", "not_ranked", "changes")
    inputs |= files(reduced, "ranking_diagnosis", "ranking_yardsticks")
    return Stage("ranking", inputs, {}, corpora)


def score_priors(
    context: Context,
    pairs: Mapping[str, Pair],
    real: CorpusFiles,
    sets: Mapping[str, FeatureSet],
    settings: ComparisonSettings,
    seed: int,
    diagnosed: Mapping[str, FeatureSet],
    names: Mapping[str, str],
) -> None:
    """A prior that replays the corpus is compared alone, so that it cannot shrink the others' n."""
    corpus, honest, results = real.open(), [], []
    for name, pair in pairs.items():
        prior, kin = pair.a.open(name), stored.read_frame(pair.kin or "")
        copied = comparison.share_copied(prior, kin)
        if copied <= REPLAYS:
            honest.append((prior, kin))
            continue
        notice = replay_notice(name, corpus.name, copied)
        result = comparison.refused([name], corpus.name, sets, seed, notice)
        with suppress(TooFewTables):  # exact copies are left out, which may leave no table
            result = comparison.compare([prior], corpus, sets, settings, seed, [kin])
        results.append(result)
    sides: list[comparison.Features] = []
    if honest:
        priors, kins = zip(*honest, strict=True)
        sides = comparison.describe(priors, corpus, {**sets, **diagnosed}, settings, seed, kins)
        results.append(comparison.measure_sets(sides, sets, settings, seed).requiring("full"))
    Comparison.joined(results).save(context.out("result"))
    stored.write_json(_traits(sides if diagnosed else [], names), context.out("traits"))


def _traits(sides: Sequence[comparison.Features], names: Mapping[str, str]) -> dict[str, list]:
    """How each prior differs from the real side, and what it changed from the one before it."""
    found: dict[str, list] = {"ranking_diagnosis": [], "changes": []}
    for prior in sides[:-1]:
        table = diagnosis.differences(prior.samples, sides[-1].samples, (names[prior.name], None))
        named = {"prior": prior.name, "against": sides[-1].name}
        found["ranking_diagnosis"] += [named | row for row in table.to_dict("records")]
    for first, second in pairwise(sides[:-1]):
        table = diagnosis.changes(first.samples, second.samples, sides[-1].samples)
        named = {"against": sides[-1].name, "first": first.name, "second": second.name}
        found["changes"] += [named | row for row in table.to_dict("records")]
    return found


def reduce_ranking(
    context: Context,
    results: Sequence[AnyPath],
    traits: Sequence[AnyPath],
    yardsticks: Sequence[AnyPath],
) -> None:
    found = list(map(stored.read_json, traits))
    empty = {"ranking_diagnosis": ["prior", "against"], "changes": ["against", "first", "second"]}
    for name, columns in empty.items():
        rows = [row for tables in found for row in tables[name]]
        context.publish(**{name: pd.DataFrame(rows, columns=None if rows else columns)})
    alone = Comparison.load(*yardsticks).summary()
    context.publish(**ranking_tables(Comparison.load(*results)), ranking_yardsticks=alone)
