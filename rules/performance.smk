# In: the config's `performance`: a TabICL model, its prior, and benchmarks.
# Out: performance/, with tasks, scores and embeddings, and tables/correlation.csv.


localrules:
    download_checkpoint,
    download_benchmark,
    rank_models,
    correlate,


rule performance:
    """Test whether a task's distance from the prior predicts how well TabICL does on it."""
    input:
        REPORT,


# Fetch a released checkpoint.
use rule job as download_checkpoint with:
    output:
        checkpoint="<results>/downloads/checkpoints/{file}",
    log:
        "<results>/logs/download_checkpoint/{file}.log",


# Fetch a benchmark's data sets.
use rule job as download_benchmark with:
    output:
        done="<results>/downloads/benchmarks/{benchmark}.json",
    log:
        "<results>/logs/download_benchmark/{benchmark}.log",


# Read or derive a benchmark's tasks, and cut them to size.
use rule job as build_tasks with:
    input:
        corpus=planned(*CORPUS),
        downloaded=planned("download_benchmark.done"),
    output:
        tasks="<results>/performance/tasks/{benchmark}.parquet",
    log:
        "<results>/logs/build_tasks/{benchmark}.log",


# Draw a share of the tables of the model's prior.
use rule job as draw_model_prior with:
    input:
        shapes=planned("index_corpus.index"),
    output:
        shard="<results>/performance/prior/shard-{shard}.parquet",
    log:
        "<results>/logs/draw_model_prior/{shard}.log",
    priority: 2


# Pre-train TabICL's architecture, scaled down.
use rule job as pretrain_small_model with:
    input:
        prior=planned("draw_model_prior.shard"),
    output:
        checkpoint="<results>/performance/model/small.ckpt",
        summary="<results>/performance/model/small.json",
    log:
        "<results>/logs/pretrain_small_model.log",
    priority: 2


# Score the classical models on a share of a benchmark's tasks.
use rule job as score_baselines with:
    input:
        tasks=planned("build_tasks.tasks"),
    output:
        scores="<results>/performance/scores/{benchmark}/baselines-{shard}.parquet",
    log:
        "<results>/logs/score_baselines/{benchmark}/{shard}.log",


# Score TabICL on a share of a benchmark's tasks, at each context size.
use rule job as score_tabicl with:
    input:
        checkpoint=planned("download_checkpoint.checkpoint", "pretrain_small_model.checkpoint"),
        tasks=planned("build_tasks.tasks"),
    output:
        scores="<results>/performance/scores/{benchmark}/tabicl-{shard}.parquet",
    log:
        "<results>/logs/score_tabicl/{benchmark}/{shard}.log",


# Put a share of the tasks, or of the prior's tables, into TabICL's own representations.
use rule job as embed_tables with:
    input:
        checkpoint=planned("download_checkpoint.checkpoint", "pretrain_small_model.checkpoint"),
        tables=planned("draw_model_prior.shard", "build_tasks.tasks"),
    output:
        embedded="<results>/performance/embedded/{folder}/{shard}.parquet",
    log:
        "<results>/logs/embed_tables/{folder}/{shard}.log",


# Average the splits, rank TabICL on the tasks that have every score, and count the rest.
use rule job as rank_models with:
    input:
        tasks=planned("build_tasks.tasks"),
        scores=planned("score_baselines.scores", "score_tabicl.scores"),
        trained_on=planned("draw_model_prior.shard"),
    output:
        **tables("task_scores", "task_standings", "task_counts", "tasks_left_out"),
    log:
        "<results>/logs/rank_models.log",


# Measure each task's distance from the prior, in each representation.
use rule job as measure_distances with:
    input:
        prior=planned("draw_model_prior.shard", "embed_tables.embedded"),
        tasks=planned("build_tasks.tasks", "embed_tables.embedded"),
    output:
        **tables("task_distances", "task_properties", "model_prior"),
    log:
        "<results>/logs/measure_distances.log",


# Correlate every distance with every measure of performance.
use rule job as correlate with:
    input:
        standings=planned("rank_models.task_standings"),
        distances=planned("measure_distances.task_distances"),
        properties=planned("measure_distances.task_properties"),
    output:
        **tables("correlation", "partial_correlation", "context_sweep", "distance_spread"),
    log:
        "<results>/logs/correlate.log",
