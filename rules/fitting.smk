# In: the base prior and the real corpora that `fit_prior` names.
# Out: fitted/<corpus>/split-<seed>/prior.json, and tables/fitted_prior.csv with its companions.

FIT = CONFIG.fit_prior
FIT_FOLDER = f"{RESULTS}/fitted/{{against}}/split-{{seed}}"
FIT_TABLES = tables(
    "fitted_prior",
    "fitted_by_split",
    "fitted_learnability",
    "fitted_differences",
    "fitted_parts",
    "fitted_choices",
    "fitted_left_out",
)
GAP_PROTOCOL = settings_of(
    "sample_size",
    "bootstrap_rounds",
    "min_rows",
    "match_rows",
    "preprocess",
    "features",
    "coverage",
)


stage(
    "fit_prior",
    inputs=FIT_TABLES,
    settings=settings_of("fit_prior", "feature_sets") | GAP_PROTOCOL,
    corpora=[FIT.base, *FIT.against],
)


wildcard_constraints:
    against=CORPUS_NAME,


localrules:
    fit_prior,
    reduce_fitted,


rule fit_prior:
    """Fit a prior to each real corpus, and measure how much of the gap it closes."""
    input:
        stage_files("fit_prior"),


rule learn_prior:
    """Split a corpus by source, and fit a prior without opening the test part."""
    input:
        corpus=lambda w: corpus(w.against),
    output:
        prior=f"{FIT_FOLDER}/prior.json",
        parts=f"{FIT_FOLDER}/parts.parquet",
        choices=f"{FIT_FOLDER}/choices.json",
    log:
        f"{LOGS}/learn_prior/{{against}}/{{seed}}.log",
    benchmark:
        f"{BENCHMARKS}/learn_prior/{{against}}/{{seed}}.tsv"
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=scaled(3000),
        runtime=scaled(15 + len(FIT.column_kinds) * POOL / 100),
    params:
        settings=FIT.model_dump(include={"choose_share", "test_share", "column_kinds"}),
        base=CORPORA[FIT.base].plain(),
        protocol=GAP_PROTOCOL,
        version=lambda w: prior_version(FIT.base, "fit_prior.base"),
        code=code("learn_prior", "xgboost", "scikit-learn", "torch", "tabicl"),
    script:
        "../workflow/scripts/learn_prior.py"


rule score_fitted:
    """Set the base prior, the fitted prior and the fitted tables against one test part."""
    input:
        **rules.learn_prior.output,
        corpus=lambda w: corpus(w.against),
        base=corpus(FIT.base),
    output:
        result=f"{FIT_FOLDER}/result.json",
    log:
        f"{LOGS}/score_fitted/{{against}}/{{seed}}.log",
    benchmark:
        f"{BENCHMARKS}/score_fitted/{{against}}/{{seed}}.tsv"
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=scaled(2000),
        runtime=scaled(15 + POOL / 100 + POOL * CONFIG.bootstrap_rounds / 2000),
    params:
        base=CORPORA[FIT.base].plain(),
        feature_sets=CONFIG.feature_sets_of(FIT.base),
        protocol=GAP_PROTOCOL,
        version=lambda w: prior_version(FIT.base, "fit_prior.base"),
        code=code("score_fitted", "xgboost", "tabicl"),
    script:
        "../workflow/scripts/score_fitted.py"


rule reduce_fitted:
    """Average the splits."""
    input:
        results=expand(rules.score_fitted.output.result, against=FIT.against, seed=FIT.splits),
    output:
        **FIT_TABLES,
    log:
        f"{LOGS}/reduce_fitted.log",
    benchmark:
        f"{BENCHMARKS}/reduce_fitted.tsv"
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=scaled(1000),
        runtime=scaled(5),
    params:
        code=code("reduce_fitted"),
    script:
        "../workflow/scripts/reduce_fitted.py"
