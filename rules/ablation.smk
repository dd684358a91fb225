# In: the first prior that `fit_prior` fits, its base, and the priors that `prior_ablation` names.
# Out: ablation/, with a small TabICL for each prior and seed, and tables/prior_ablation.csv with
# its companions.


include: "ablation_inputs.smk"


stage(
    "prior_ablation",
    inputs=ABLATION_TABLES
    | {"training": expand(of_each_prior("training.json"), seed=ABLATION.seeds)},
    settings=settings_of("fit_prior", "prior_ablation")
    | GAP_PROTOCOL
    | PERF.model_dump(mode="json", include={"benchmarks", "limits"})
    | {"files": performance_files_version()},
    corpora=FIT.against[:1],
    drawn=dict.fromkeys(ABLATED.values()),
)


localrules:
    prior_ablation,
    reduce_ablation,


rule prior_ablation:
    """Train the same small TabICL on each prior, and test whether a closer one does better."""
    input:
        stage_files("prior_ablation"),


rule gather_unseen_tasks:
    """Collect the tasks, and leave out those whose table the fit saw."""
    input:
        corpus=corpus(FIT.against[0]),
        parts=f"{ABLATED_FIT}/parts.parquet",
        benchmarks=ablation_benchmarks,
    output:
        tasks=f"{ABLATION_FOLDER}/tasks.parquet",
    log:
        f"{LOGS}/gather_unseen_tasks.log",
    benchmark:
        f"{BENCHMARKS}/gather_unseen_tasks.tsv"
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=scaled(TASK_MB),
        runtime=scaled(15 + POOL / 500),
    params:
        benchmarks=ABLATION.benchmarks,
        derived=ABLATION.derived_tasks,
        limits=PERF.limits.plain(),
        code=code("gather_unseen_tasks"),
    script:
        "../workflow/scripts/gather_unseen_tasks.py"


rule train_on_prior:
    """Draw one seed's tables from one prior, and pre-train a small TabICL on them."""
    input:
        fitted=ablated_file,
    output:
        drawn=f"{ABLATION_FOLDER}/models/{{prior}}/{{seed}}/tables.parquet",
        checkpoint=f"{ABLATION_FOLDER}/models/{{prior}}/{{seed}}/small.ckpt",
        summary=f"{ABLATION_FOLDER}/models/{{prior}}/{{seed}}/training.json",
    log:
        f"{LOGS}/train_on_prior/{{prior}}/{{seed}}.log",
    benchmark:
        f"{BENCHMARKS}/train_on_prior/{{prior}}/{{seed}}.tsv"
    wildcard_constraints:
        prior=CORPUS_NAME,
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=scaled(1500 + ABLATION.training.tables.count / 10),
        runtime=scaled(20 + ABLATION.training.tables.count / 50 + ABLATION.training.steps / 100),
    params:
        source=lambda w: CORPORA[ABLATED[w.prior]].plain(),
        training=ABLATION.training.plain(),
        version=lambda w: prior_version(ABLATED[w.prior], "prior_ablation.priors"),
        code=code("train_on_prior", *MODEL_PACKAGES),
    script:
        "../workflow/scripts/train_on_prior.py"


rule score_ablation:
    """Score one seed's models on the same splits, and measure the gap of their training tables."""
    input:
        corpus=corpus(FIT.against[0]),
        parts=f"{ABLATED_FIT}/parts.parquet",
        tasks=rules.gather_unseen_tasks.output.tasks,
        drawn=of_each_prior("tables.parquet"),
        checkpoints=of_each_prior("small.ckpt"),
    output:
        scores=f"{ABLATION_FOLDER}/scores/{{seed}}.parquet",
        gaps=f"{ABLATION_FOLDER}/gaps/{{seed}}.json",
    log:
        f"{LOGS}/score_ablation/{{seed}}.log",
    benchmark:
        f"{BENCHMARKS}/score_ablation/{{seed}}.tsv"
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=scaled(TASK_MB),
        runtime=scaled(TASK_MINUTES),
    params:
        priors=list(ABLATED),
        inference=ABLATION.inference.plain(),
        timeout=PERF.timeout,
        protocol=GAP_PROTOCOL,
        code=code("score_ablation", *MODEL_PACKAGES),
    script:
        "../workflow/scripts/score_ablation.py"


rule reduce_ablation:
    """Put each prior's gap beside its models' mean AUC, with paired differences."""
    input:
        tasks=rules.gather_unseen_tasks.output.tasks,
        scores=expand(rules.score_ablation.output.scores, seed=ABLATION.seeds),
        gaps=expand(rules.score_ablation.output.gaps, seed=ABLATION.seeds),
    output:
        **ABLATION_TABLES,
    log:
        f"{LOGS}/reduce_ablation.log",
    benchmark:
        f"{BENCHMARKS}/reduce_ablation.tsv"
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=scaled(1000),
        runtime=scaled(5),
    params:
        code=code("reduce_ablation"),
    script:
        "../workflow/scripts/reduce_ablation.py"
