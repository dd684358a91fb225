# In: the prior and the real corpus that `grid` names.
# Out: grid/configurations.parquet, tables/grid_top.csv and tables/optimize_top.csv.


localrules:
    rank_grid,
    reduce_trials,
    rank_optimisers,


rule grid_search:
    """Score every configuration of the prior, validate the best, and write the report."""
    input:
        REPORT,


rule optimize:
    """Run the optimisers, validate their winners, and write the report."""
    input:
        REPORT,


# Enumerate the space, and find the configurations that must give the same sample.
use rule job as plan_grid with:
    output:
        settings="<results>/grid/settings.json",
        uses="<results>/grid/uses.parquet",
    log:
        "<results>/logs/plan_grid.log",


# Draw every distinct table of some slots.
use rule job as draw_grid with:
    input:
        settings=planned("plan_grid.settings"),
        real=planned("index_corpus.index"),
    output:
        tables="<results>/grid/tables/{shard}.parquet",
        lookup="<results>/grid/lookup/{shard}.parquet",
    log:
        "<results>/logs/draw_grid/{shard}.log",


# Featurise each drawn table once.
use rule job as featurize_grid with:
    input:
        tables=planned("draw_grid.tables"),
    output:
        features="<results>/grid/features/{shard}.parquet",
    log:
        "<results>/logs/featurize_grid/{shard}.log",


# Fit one discriminator for each of some distinct samples.
use rule job as score_grid with:
    input:
        features=planned("featurize_grid.features"),
        lookups=planned("draw_grid.lookup"),
        uses=planned("plan_grid.uses"),
        real=planned(*CORPUS),
    output:
        scores="<results>/grid/scores/{shard}.parquet",
    log:
        "<results>/logs/score_grid/{shard}.log",


# Join the scores, refusing a missing or repeated configuration, and pick the best.
use rule job as reduce_grid with:
    input:
        scores=planned("score_grid.scores"),
    output:
        **tables("sensitivity"),
        configurations="<results>/grid/configurations.parquet",
        candidates="<results>/grid/candidates.json",
    log:
        "<results>/logs/reduce_grid.log",


# Do one seeded run of an optimiser, which goes on after a kill.
use rule job as run_optimiser with:
    input:
        real=planned(*CORPUS),
    output:
        trials="<results>/optimize/{optimiser}-{number}.parquet",
    log:
        "<results>/logs/run_optimiser/{optimiser}-{number}.log",


# Join the runs' trials, and pick each optimiser's winner.
use rule job as reduce_trials with:
    input:
        trials=planned("run_optimiser.trials"),
    output:
        **tables("optimize_trials"),
        candidates="<results>/optimize/candidates.json",
    log:
        "<results>/logs/reduce_trials.log",


# Run a search's winners, or the default settings, once on real families that it never saw.
use rule job as validate with:
    input:
        candidates=planned("reduce_grid.candidates", "reduce_trials.candidates"),
        real=planned(*CORPUS),
    output:
        results="<results>/validation/{seen}/{search}/{repeat}.json",
    log:
        "<results>/logs/validate/{seen}/{search}/{repeat}.log",


# Tabulate the grid's validated samples beside the default settings.
use rule job as rank_grid with:
    input:
        candidates=planned("reduce_grid.candidates"),
        results=planned("validate.results"),
    output:
        **tables("grid_top"),
    log:
        "<results>/logs/rank_grid.log",


# Tabulate the optimisers' validated winners beside the default settings.
use rule job as rank_optimisers with:
    input:
        candidates=planned("reduce_trials.candidates"),
        results=planned("validate.results"),
    output:
        **tables("optimize_top"),
    log:
        "<results>/logs/rank_optimisers.log",
