# In: the prior and the real corpus that `grid` names.
# Out: grid/configurations.parquet, tables/sensitivity.csv and tables/grid_top.csv.
#
# Drawing is sharded by slot, so that each distinct table is drawn once, and scoring by sample.

GRID = CONFIG.grid
GRID_FOLDER = f"{RESULTS}/grid"
SPACE = GRID.model_dump(mode="json", include={"axes", "resolution"})
DRAW_SHARDS = range(GRID.draw_shards)
RANKS = range(1, GRID.validation.top + 1)

stage(
    "grid_search",
    inputs=tables("grid_top", "sensitivity")
    | {"configurations": f"{GRID_FOLDER}/configurations.parquet"},
    settings=settings_of("grid", "preprocess"),
    corpora=[GRID.against],
    drawn=[GRID.prior],
)


localrules:
    grid_search,
    rank_grid,


rule grid_search:
    """Score every configuration of the prior, validate the best, and write the report."""
    input:
        stage_files("grid_search"),


rule plan_grid:
    """Enumerate the space, and find the configurations that must give the same sample."""
    output:
        settings=f"{GRID_FOLDER}/settings.json",
        uses=f"{GRID_FOLDER}/uses.parquet",
    log:
        f"{LOGS}/plan_grid.log",
    benchmark:
        f"{BENCHMARKS}/plan_grid.tsv"
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=scaled(1500),
        runtime=scaled(10),
    params:
        prior=lambda w: searched_prior(GRID.axes, "grid.axes"),
        version=lambda w: source_fingerprint(GRID.prior),
        space=SPACE,
        code=code("plan_grid"),
    script:
        "../workflow/scripts/plan_grid.py"


rule draw_grid:
    """Draw every distinct table of some slots."""
    input:
        settings=rules.plan_grid.output.settings,
        real=corpus(GRID.against)[0],
    output:
        tables=f"{GRID_FOLDER}/tables/{{shard}}.parquet",
        lookup=f"{GRID_FOLDER}/lookup/{{shard}}.parquet",
    log:
        f"{LOGS}/draw_grid/{{shard}}.log",
    benchmark:
        f"{BENCHMARKS}/draw_grid/{{shard}}.tsv"
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=lambda w, threads, attempt: (800 + 1200 * threads) * attempt,
        runtime=scaled(120),
    params:
        prior=CORPORA[GRID.prior].plain(),
        version=lambda w: source_fingerprint(GRID.prior),
        tables=GRID.tables,
        seed=GRID.seed,
        timeout=GRID.timeout,
        shards=GRID.draw_shards,
        code=code("draw_grid"),
    script:
        "../workflow/scripts/draw_grid.py"


rule featurize_grid:
    """Featurise each drawn table once."""
    input:
        tables=rules.draw_grid.output.tables,
    output:
        features=f"{GRID_FOLDER}/features/{{shard}}.parquet",
    log:
        f"{LOGS}/featurize_grid/{{shard}}.log",
    benchmark:
        f"{BENCHMARKS}/featurize_grid/{{shard}}.tsv"
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=scaled(1000),
        runtime=scaled(15),
    params:
        features=CONFIG.features.plain(),
        preprocess=CONFIG.preprocess,
        code=code("featurize_grid", "tabicl"),
    script:
        "../workflow/scripts/featurize_grid.py"


rule score_grid:
    """Fit one discriminator for each of some distinct samples."""
    input:
        features=expand(rules.featurize_grid.output.features, shard=DRAW_SHARDS),
        lookups=expand(rules.draw_grid.output.lookup, shard=DRAW_SHARDS),
        uses=rules.plan_grid.output.uses,
        real=corpus(GRID.against),
    output:
        scores=f"{GRID_FOLDER}/scores/{{shard}}.parquet",
    log:
        f"{LOGS}/score_grid/{{shard}}.log",
    benchmark:
        f"{BENCHMARKS}/score_grid/{{shard}}.tsv"
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=lambda w, threads, attempt: (1500 + 200 * threads) * attempt,
        runtime=scaled(60),
    params:
        tables=GRID.tables,
        seed=GRID.seed,
        features=CONFIG.features.plain(),
        preprocess=CONFIG.preprocess,
        shards=GRID.score_shards,
        code=code("score_grid", "xgboost", "tabicl"),
    script:
        "../workflow/scripts/score_grid.py"


rule reduce_grid:
    """Join the scores, refusing a missing or repeated configuration, and pick the best."""
    input:
        scores=expand(rules.score_grid.output.scores, shard=range(GRID.score_shards)),
    output:
        configurations=f"{GRID_FOLDER}/configurations.parquet",
        candidates=f"{GRID_FOLDER}/candidates.json",
        sensitivity=table("sensitivity"),
    log:
        f"{LOGS}/reduce_grid.log",
    benchmark:
        f"{BENCHMARKS}/reduce_grid.tsv"
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=scaled(2000),
        runtime=scaled(10),
    params:
        space=SPACE,
        top=GRID.validation.top,
        code=code("reduce_grid"),
    script:
        "../workflow/scripts/reduce_grid.py"


rule validate:
    """Run a search's winner, or the default settings, on real families that it never saw."""
    input:
        unpack(lambda w: candidates_of(w.search)),
        real=corpus(GRID.against),
    output:
        result=f"{RESULTS}/validation/{{seen}}/{{search}}-{{candidate}}.json",
    log:
        f"{LOGS}/validate/{{seen}}/{{search}}-{{candidate}}.log",
    benchmark:
        f"{BENCHMARKS}/validate/{{seen}}/{{search}}-{{candidate}}.tsv"
    wildcard_constraints:
        search="grid|optimize|none",
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=lambda w, threads, attempt: (1000 + 700 * threads) * attempt,
        runtime=scaled(10 + GRID.validation.repeats * GRID.validation.tables / 100),
    params:
        prior=CORPORA[GRID.prior].plain(),
        version=lambda w: source_fingerprint(GRID.prior),
        seed=GRID.seed,
        validation=GRID.validation.model_dump(exclude={"top"}),
        features=CONFIG.features.plain(),
        preprocess=CONFIG.preprocess,
        coverage=CONFIG.coverage.plain(),
        code=code("validate", "xgboost", "tabicl"),
    script:
        "../workflow/scripts/validate.py"


rule rank_grid:
    """Tabulate the validated best samples beside the default settings."""
    input:
        candidates=rules.reduce_grid.output.candidates,
        results=[validation(GRID.tables, "grid", rank) for rank in RANKS],
        default=validation(GRID.tables, "none", "default"),
    output:
        table=table("grid_top"),
    log:
        f"{LOGS}/rank_grid.log",
    benchmark:
        f"{BENCHMARKS}/rank_grid.tsv"
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=scaled(500),
        runtime=scaled(5),
    params:
        label="rank",
        code=code("tabulate_validation"),
    script:
        "../workflow/scripts/tabulate_validation.py"
