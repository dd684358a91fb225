# In: the priors and real corpora that `ranking` names.
# Out: tables/ranking.csv and tables/differences.csv.

RANKING = CONFIG.ranking
RANKING_TABLES = tables("ranking", "differences", "not_ranked")
RANKED = {
    real: [
        name if name in RANKING.own_shapes else shaped_like(name, real)
        for name in RANKING.priors
        if name != real
    ]
    for real in RANKING.against
}

stage(
    "ranking",
    inputs=RANKING_TABLES,
    settings=settings_of(
        "ranking", "feature_sets", "seeds", "bootstrap_rounds", "match_rows", "preprocess"
    ),
    corpora=[name for real, priors in RANKED.items() for name in [*priors, real]],
)


localrules:
    ranking,
    reduce_ranking,


rule ranking:
    """Rank several priors against each real corpus, and write the report."""
    input:
        stage_files("ranking"),


rule score_priors:
    """Score every prior on one seed's sample of a real corpus."""
    input:
        indexes=lambda w: [corpus(name)[0] for name in [*RANKED[w.b], w.b]],
        shards=lambda w: [path for name in [*RANKED[w.b], w.b] for path in shards_of(name)],
    output:
        result=f"{RESULTS}/ranking/{{b}}/{{seed}}.json",
    log:
        f"{LOGS}/score_priors/{{b}}/{{seed}}.log",
    benchmark:
        f"{BENCHMARKS}/score_priors/{{b}}/{{seed}}.tsv"
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=scaled(1000),
        runtime=scaled(10 + len(RANKING.priors) * POOL * CONFIG.bootstrap_rounds / 50_000),
    params:
        names=lambda w: [*(name.partition("@")[0] for name in RANKED[w.b]), w.b],
        sets=lambda w: [
            name
            for name in CONFIG.feature_sets_of(w.b, *RANKING.priors)
            if name in ("full", "task")
        ],
        sample_size=CONFIG.sample_size,
        match_rows=CONFIG.match_rows,
        preprocess=CONFIG.preprocess,
        rounds=CONFIG.bootstrap_rounds,
        features=CONFIG.features.plain(),
        coverage=CONFIG.coverage.plain(),
        code=code("score_priors", "xgboost", "tabicl"),
    script:
        "../workflow/scripts/score_priors.py"


rule reduce_ranking:
    """Average the seeds, and take each pair of priors' differences."""
    input:
        results=expand(rules.score_priors.output.result, b=RANKED, seed=CONFIG.seeds),
    output:
        **RANKING_TABLES,
    log:
        f"{LOGS}/reduce_ranking.log",
    benchmark:
        f"{BENCHMARKS}/reduce_ranking.tsv"
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=scaled(500),
        runtime=scaled(5),
    params:
        code=code("reduce_ranking"),
    script:
        "../workflow/scripts/reduce_ranking.py"
