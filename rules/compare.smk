# In: the features of each pair, and of each corpus's yardsticks, for each seed.
# Out: tables/auc.csv and coverage.csv with their companions, and by_table.csv.

GAP_TABLES = tables("auc", "coverage", "importances", "ablation", "coverage_curves", "not_compared")
# A prior's tables have no sources to split by.
SETS_COMPARED = {(a, b): CONFIG.feature_sets_of(a, b) for a, b in CONFIG.pairs} | {
    (name, yardstick): ["full"]
    for name in CONFIG.paired_corpora()
    for yardstick in ([SELF] if CORPORA[name].is_synthetic else YARDSTICKS)
}

stage(
    "gap",
    target="all",
    inputs=GAP_TABLES
    | tables("by_table", "in_both")
    | {
        f"features_{position}": features_of(a, b, CONFIG.seeds[0])
        for position, (a, b) in enumerate(CONFIG.pairs)
    },
    settings=settings_of(
        "pairs", "feature_sets", "seeds", "bootstrap_rounds", "match_rows", "preprocess"
    ),
    corpora=CONFIG.paired_corpora(),
)


localrules:
    reduce_comparisons,
    reduce_by_table,


rule compare:
    """Discriminate and measure coverage, for one pair, feature set and seed."""
    input:
        features=lambda w: features_of(w.a, w.b, w.seed),
    output:
        result=f"{COMPARISONS}/{{a}}/{{b}}/{{seed}}/{{feature_set}}.json",
    log:
        f"{LOGS}/compare/{{a}}/{{b}}/{{seed}}-{{feature_set}}.log",
    benchmark:
        f"{BENCHMARKS}/compare/{{a}}/{{b}}/{{seed}}-{{feature_set}}.tsv"
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=scaled(1000 + POOL / 200),
        runtime=scaled(10 + POOL * CONFIG.bootstrap_rounds / 20_000),
    params:
        rounds=CONFIG.bootstrap_rounds,
        coverage=CONFIG.coverage.plain(),
        features=CONFIG.features.plain(),
        code=code("compare", "xgboost"),
    script:
        "../workflow/scripts/compare.py"


rule reduce_comparisons:
    """Average the seeds into tables with their spread."""
    input:
        results=[
            f"{COMPARISONS}/{a}/{b}/{seed}/{feature_set}.json"
            for (a, b), feature_sets in SETS_COMPARED.items()
            for feature_set in feature_sets
            for seed in CONFIG.seeds
        ],
    output:
        **GAP_TABLES,
    log:
        f"{LOGS}/reduce_comparisons.log",
    benchmark:
        f"{BENCHMARKS}/reduce_comparisons.tsv"
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=scaled(1000),
        runtime=scaled(5),
    params:
        code=code("reduce_comparisons"),
    script:
        "../workflow/scripts/reduce_comparisons.py"


rule locate_tables:
    """Measure how far every table of B lies from A."""
    input:
        features=lambda w: features_of(w.a, w.b, "all"),
    output:
        located=f"{COMPARISONS}/{{a}}/{{b}}/all/by_table.parquet",
    log:
        f"{LOGS}/locate_tables/{{a}}/{{b}}.log",
    benchmark:
        f"{BENCHMARKS}/locate_tables/{{a}}/{{b}}.tsv"
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=scaled(1500),
        runtime=scaled(15),
    params:
        coverage=CONFIG.coverage.plain(),
        features=CONFIG.features.plain(),
        code=code("locate_tables"),
    script:
        "../workflow/scripts/locate_tables.py"


rule reduce_by_table:
    """Join the pairs' distances, and list the tables that both corpora of a pair have."""
    input:
        located=[f"{COMPARISONS}/{a}/{b}/all/by_table.parquet" for a, b in CONFIG.pairs],
        indexes=[corpus(name)[0] for name in CONFIG.paired_corpora()],
    output:
        **tables("by_table", "in_both"),
    log:
        f"{LOGS}/reduce_by_table.log",
    benchmark:
        f"{BENCHMARKS}/reduce_by_table.tsv"
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=scaled(1000),
        runtime=scaled(5),
    params:
        pairs=CONFIG.plain()["pairs"],
        code=code("reduce_by_table"),
    script:
        "../workflow/scripts/reduce_by_table.py"
