from pathlib import Path

from job import job

from tabgap import fingerprint, stored
from tabgap.corpora.corpus import Corpus
from tabgap.features.profile import FeatureSettings
from tabgap.gap.settings import CoverageSettings
from tabgap.search.evaluator import Evaluator, search_slots
from tabgap.search.optimisers import optimise
from tabgap.search.space import Axis
from tabgap.seeds import seed_for
from tabgap.tables.source import parse_source

with job(snakemake):
    params, output = snakemake.params, Path(snakemake.output.trials)
    optimiser, run = snakemake.wildcards.optimiser, int(snakemake.wildcards.number)
    prior = parse_source(params.prior)
    prior.require_unchanged(params.version)
    sharing = prior.sharing()
    sharing.load()
    real = Corpus(snakemake.input.real[0])
    slots = search_slots(real, params.tables, params.seed)
    evaluator = Evaluator(real, slots, FeatureSettings(**params.features), params.preprocess)
    coverage = CoverageSettings(**params.coverage)
    # Everything that decides an evaluation, so that a larger budget reuses a smaller one's.
    deciding = ("version", "tables", "seed", "features", "preprocess", "coverage", "code")
    searched = list(real.index.digest[[slot.table for slot in slots]])
    journal = fingerprint.of_values([params[key] for key in deciding], searched)
    trials = optimise(
        optimiser,
        lambda changes: evaluator.evaluate(sharing, changes, coverage),
        {name: Axis(**axis) for name, axis in params.axes.items()},
        params.trials,
        params.population,
        seed_for(optimiser, params.seed, run) % 2**32,
        output.parent / "journals" / journal,
        params.timeout,
    )
    trials.insert(0, "optimiser", optimiser)
    trials.insert(1, "run", run)
    stored.write_frame(trials, output)
