# In: the prior and the real corpus that `grid` names.
# Out: tables/optimize_trials.csv and tables/optimize_top.csv.

from collections import namedtuple

OPTIMIZE = CONFIG.optimize
OPTIMIZE_AXES = OPTIMIZE.space(GRID, CORPORA[GRID.prior].source)
Budget = namedtuple("Budget", "runs trials tables")
BUDGETS = {
    "tpe": Budget(1, OPTIMIZE.tpe_trials, GRID.tables),
    "genetic": Budget(1, OPTIMIZE.population * OPTIMIZE.generations, GRID.tables),
    "joint": Budget(OPTIMIZE.joint_runs, OPTIMIZE.joint_trials, OPTIMIZE.joint_tables),
}
# All winners are validated on the same families: those that no optimiser saw.
SEEN = max(budget.tables for budget in BUDGETS.values())

stage(
    "optimize",
    inputs=tables("optimize_trials", "optimize_top"),
    settings=settings_of("grid", "optimize", "preprocess"),
    corpora=[GRID.against],
    drawn=[GRID.prior],
)


localrules:
    optimize,
    reduce_trials,
    rank_optimisers,


rule optimize:
    """Run the optimisers, validate their winners, and write the report."""
    input:
        stage_files("optimize"),


rule run_optimiser:
    """One seeded run, which goes on from its journal after a kill."""
    input:
        real=corpus(GRID.against),
    output:
        trials=f"{RESULTS}/optimize/{{optimiser}}-{{number}}.parquet",
    log:
        f"{LOGS}/run_optimiser/{{optimiser}}-{{number}}.log",
    benchmark:
        f"{BENCHMARKS}/run_optimiser/{{optimiser}}-{{number}}.tsv"
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=scaled(2000),
        runtime=lambda w, attempt: (10 + BUDGETS[w.optimiser].trials // 4) * attempt,
    params:
        prior=lambda w: searched_prior(OPTIMIZE_AXES, "optimize.axes"),
        version=lambda w: source_fingerprint(GRID.prior),
        axes={name: axis.plain() for name, axis in OPTIMIZE_AXES.items()},
        trials=lambda w: BUDGETS[w.optimiser].trials,
        tables=lambda w: BUDGETS[w.optimiser].tables,
        population=lambda w: OPTIMIZE.population if w.optimiser == "genetic" else 0,
        seed=GRID.seed,
        timeout=GRID.timeout,
        features=CONFIG.features.plain(),
        preprocess=CONFIG.preprocess,
        coverage=CONFIG.coverage.plain(),
        code=code("run_optimiser", "xgboost", "optuna", "tabicl"),
    script:
        "../workflow/scripts/run_optimiser.py"


rule reduce_trials:
    """Join the runs' trials, and pick each optimiser's winner."""
    input:
        trials=[
            f"{RESULTS}/optimize/{optimiser}-{number}.parquet"
            for optimiser, budget in BUDGETS.items()
            for number in range(budget.runs)
        ],
    output:
        trials=table("optimize_trials"),
        candidates=f"{RESULTS}/optimize/candidates.json",
    log:
        f"{LOGS}/reduce_trials.log",
    benchmark:
        f"{BENCHMARKS}/reduce_trials.tsv"
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=scaled(500),
        runtime=scaled(5),
    params:
        code=code("reduce_trials"),
    script:
        "../workflow/scripts/reduce_trials.py"


use rule rank_grid as rank_optimisers with:
    input:
        candidates=rules.reduce_trials.output.candidates,
        results=[validation(SEEN, "optimize", optimiser) for optimiser in BUDGETS],
        default=validation(SEEN, "none", "default"),
    output:
        table=table("optimize_top"),
    log:
        f"{LOGS}/rank_optimisers.log",
    benchmark:
        f"{BENCHMARKS}/rank_optimisers.tsv"
    params:
        label="optimiser",
        code=code("tabulate_validation"),
