# In: the config's `performance`: a TabICL model, its prior, and benchmarks.
# Out: performance/, with tasks, scores and embeddings, and tables/correlation.csv with its
# companions. No model's rule depends on the features, so a change to them reruns none.


include: "performance_inputs.smk"


stage(
    "performance",
    inputs=SCORE_TABLES
    | DISTANCE_TABLES
    | CORRELATION_TABLES
    | ({"training": SMALL_SUMMARY} if IS_SMALL else {}),
    settings=settings_of("performance") | {"files": performance_files_version()},
    # The report's census needs at least one corpus.
    corpora=dict.fromkeys(filter(None, [*PERF.derived_from().values(), MODEL_PRIOR_SHAPES]))
    or ["uci"],
)


wildcard_constraints:
    benchmark=BENCHMARK_NAME,


localrules:
    performance,
    download_checkpoint,
    download_benchmark,
    rank_models,
    correlate,


rule performance:
    """Test whether a task's distance from the prior predicts how well TabICL does on it."""
    input:
        stage_files("performance"),


rule download_checkpoint:
    """Fetch a released checkpoint. Local, because compute nodes may be offline."""
    output:
        checkpoint=f"{RESULTS}/downloads/checkpoints/{{file}}",
    log:
        f"{LOGS}/download_checkpoint/{{file}}.log",
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=scaled(1000),
        runtime=scaled(60),
    params:
        file=lambda w: w.file,
    script:
        "../workflow/scripts/download_checkpoint.py"


rule download_benchmark:
    """Fetch a benchmark's data sets. Local, because compute nodes may be offline."""
    output:
        done=f"{RESULTS}/downloads/benchmarks/{{benchmark}}.json",
    log:
        f"{LOGS}/download_benchmark/{{benchmark}}.log",
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=scaled(4000),
        runtime=scaled(600),
    params:
        benchmark=benchmark_settings,
        # Not an output, so that an interrupted download keeps what it has.
        folder=lambda w: f"{RESULTS}/downloads/benchmarks/"
        + fingerprint.of_values(benchmark_settings(w)),
    script:
        "../workflow/scripts/download_benchmark.py"


rule build_tasks:
    """Read or derive a benchmark's tasks, and cut them to size."""
    input:
        unpack(benchmark_inputs),
    output:
        tasks=f"{PERF_FOLDER}/tasks/{{benchmark}}.parquet",
    log:
        f"{LOGS}/build_tasks/{{benchmark}}.log",
    benchmark:
        f"{BENCHMARKS}/build_tasks/{{benchmark}}.tsv"
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=scaled(TASK_MB),
        runtime=scaled(60),
    params:
        benchmark=benchmark_settings,
        limits=task_limits,
        version=lambda w: PERF.benchmarks[w.benchmark].fingerprint(),
        code=code("build_tasks"),
    script:
        "../workflow/scripts/build_tasks.py"


rule draw_model_prior:
    """Draw a share of the prior's tables. A small model is trained on these very ones."""
    input:
        **({"shapes": corpus(MODEL_PRIOR_SHAPES)[0]} if MODEL_PRIOR_SHAPES else {}),
    output:
        shard=f"{PERF_FOLDER}/prior/shard-{{shard}}.parquet",
    log:
        f"{LOGS}/draw_model_prior/{{shard}}.log",
    benchmark:
        f"{BENCHMARKS}/draw_model_prior/{{shard}}.tsv"
    priority: 2
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=scaled(2000),
        runtime=scaled(20 + max(PERF.prior_tables, PERF.small.tables.count) / PERF.shards / 50),
    params:
        prior=MODEL_PRIOR.plain(),
        training=PERF.small.tables.plain() if IS_SMALL else None,
        tables=None if IS_SMALL else PERF.prior_tables,
        seed=PERF.seed,
        shards=PERF.shards,
        version=model_prior_version,
        code=code("draw_model_prior"),
    script:
        "../workflow/scripts/draw_model_prior.py"


rule pretrain_small_model:
    """Pre-train TabICL's architecture, scaled down, on one core."""
    input:
        prior=MODEL_PRIOR_SHARDS,
    output:
        checkpoint=SMALL_CHECKPOINT,
        summary=SMALL_SUMMARY,
    log:
        f"{LOGS}/pretrain_small_model.log",
    benchmark:
        f"{BENCHMARKS}/pretrain_small_model.tsv"
    priority: 2
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=scaled(2000),
        runtime=scaled(10 + PERF.small.steps / 100),
    params:
        training=PERF.small.plain(),
        seed=PERF.seed,
        code=code("pretrain_small_model", *MODEL_PACKAGES),
    script:
        "../workflow/scripts/pretrain_small_model.py"


rule score_baselines:
    """Score the classical models on a share of a benchmark's tasks."""
    input:
        tasks=f"{PERF_FOLDER}/tasks/{{benchmark}}.parquet",
    output:
        scores=f"{PERF_FOLDER}/scores/{{benchmark}}/baselines-{{shard}}.parquet",
    log:
        f"{LOGS}/score_baselines/{{benchmark}}/{{shard}}.log",
    benchmark:
        f"{BENCHMARKS}/score_baselines/{{benchmark}}/{{shard}}.tsv"
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=scaled(TASK_MB),
        runtime=scaled(TASK_MINUTES),
    params:
        baselines=PERF.plain()["baselines"],
        seeds=PERF.split_seeds,
        timeout=PERF.timeout,
        shards=PERF.shards,
        versions=lambda w: estimator_versions(),
        code=code("score_baselines"),
    script:
        "../workflow/scripts/score_baselines.py"


rule score_tabicl:
    """Score TabICL on a share of a benchmark's tasks, at each context size."""
    input:
        tasks=f"{PERF_FOLDER}/tasks/{{benchmark}}.parquet",
        checkpoint=model_checkpoint,
    output:
        scores=f"{PERF_FOLDER}/scores/{{benchmark}}/tabicl-{{shard}}.parquet",
    log:
        f"{LOGS}/score_tabicl/{{benchmark}}/{{shard}}.log",
    benchmark:
        f"{BENCHMARKS}/score_tabicl/{{benchmark}}/{{shard}}.tsv"
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=scaled(TASK_MB if IS_SMALL else max(TASK_MB, 8000)),
        runtime=scaled(TASK_MINUTES if IS_SMALL else 720),
    params:
        inference=PERF.inference.plain(),
        contexts=PERF.contexts,
        seeds=PERF.split_seeds,
        timeout=PERF.timeout,
        shards=PERF.shards,
        version=checkpoint_version,
        code=code("score_tabicl", *MODEL_PACKAGES),
    script:
        "../workflow/scripts/score_tabicl.py"


rule embed_tasks:
    """Put a share of a benchmark's tasks into TabICL's own representations."""
    input:
        tables=f"{PERF_FOLDER}/tasks/{{benchmark}}.parquet",
        checkpoint=model_checkpoint,
    output:
        embedded=f"{PERF_FOLDER}/embedded/tasks/{{benchmark}}/{{shard}}.parquet",
    log:
        f"{LOGS}/embed_tasks/{{benchmark}}/{{shard}}.log",
    benchmark:
        f"{BENCHMARKS}/embed_tasks/{{benchmark}}/{{shard}}.tsv"
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=scaled(TASK_MB),
        runtime=scaled(60),
    params:
        share=lambda w: [int(w.shard), PERF.shards],
        device=PERF.inference.device,
        timeout=PERF.timeout,
        version=checkpoint_version,
        code=code("embed_tables", *MODEL_PACKAGES),
    script:
        "../workflow/scripts/embed_tables.py"


rule embed_model_prior:
    """Put a shard of the prior's tables into TabICL's own representations."""
    input:
        tables=f"{PERF_FOLDER}/prior/shard-{{shard}}.parquet",
        checkpoint=model_checkpoint,
    output:
        embedded=f"{PERF_FOLDER}/embedded/prior/{{shard}}.parquet",
    log:
        f"{LOGS}/embed_model_prior/{{shard}}.log",
    benchmark:
        f"{BENCHMARKS}/embed_model_prior/{{shard}}.tsv"
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=scaled(3000),
        runtime=scaled(120),
    params:
        share=[0, 1],
        device=PERF.inference.device,
        timeout=PERF.timeout,
        version=checkpoint_version,
        code=code("embed_tables", *MODEL_PACKAGES),
    script:
        "../workflow/scripts/embed_tables.py"


rule rank_models:
    """Average the splits, rank TabICL on the tasks that have every score, and count the rest."""
    input:
        unpack(score_files),
        tasks=TASK_FILES,
    output:
        **SCORE_TABLES,
    log:
        f"{LOGS}/rank_models.log",
    benchmark:
        f"{BENCHMARKS}/rank_models.tsv"
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=scaled(1000),
        runtime=scaled(5),
    params:
        published={name: of["published"] for name, of in PERF.plain()["benchmarks"].items()},
        name_in_tabarena=RELEASE and RELEASE.in_tabarena,
        version=published_version,
        code=code("rank_models"),
    script:
        "../workflow/scripts/rank_models.py"


rule measure_distances:
    """Measure each task's distance from the prior, in each representation."""
    input:
        unpack(embedding_files),
        tasks=TASK_FILES,
        prior=MODEL_PRIOR_SHARDS,
    output:
        **DISTANCE_TABLES,
    log:
        f"{LOGS}/measure_distances.log",
    benchmark:
        f"{BENCHMARKS}/measure_distances.tsv"
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=scaled(TASK_MB),
        runtime=scaled(20),
    params:
        benchmarks=list(PERF.benchmarks),
        representations=PERF.representations,
        features=CONFIG.features.plain(),
        code=code("measure_distances"),
    script:
        "../workflow/scripts/measure_distances.py"


rule correlate:
    """Correlate every distance with every measure of performance."""
    input:
        **tables("task_standings", "task_distances", "task_properties"),
    output:
        **CORRELATION_TABLES,
    log:
        f"{LOGS}/correlate.log",
    benchmark:
        f"{BENCHMARKS}/correlate.tsv"
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=scaled(1000),
        runtime=scaled(5),
    params:
        code=code("correlate"),
    script:
        "../workflow/scripts/correlate.py"
