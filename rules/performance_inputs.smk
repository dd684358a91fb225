# The paths, inputs and fingerprints of the rules in performance.smk.

from contextlib import suppress

from tabgap.tasks.baselines import estimator_fingerprint
from tabgap.training.releases import RELEASES
from tabgap.performance.distances import EMBEDDINGS
from tabgap.performance.settings import BENCHMARK_NAME, SMALL
from tabgap.tables.source import parse_source

PERF = CONFIG.performance
PERF_FOLDER = f"{RESULTS}/performance"
PERF_SHARDS = range(PERF.shards)
IS_SMALL = PERF.model == SMALL
RELEASE = RELEASES.get(PERF.model)
MODEL_PRIOR = CORPORA.get(PERF.prior) or parse_source({"source": (RELEASE or RELEASES["v1"]).prior})
MODEL_PRIOR_SHAPES = None if IS_SMALL else getattr(MODEL_PRIOR, "shapes_from", None)
MODEL_PRIOR_SHARDS = [f"{PERF_FOLDER}/prior/shard-{shard}.parquet" for shard in PERF_SHARDS]
MODEL_PACKAGES = ("tabicl", "torch", "scikit-learn")
SMALL_CHECKPOINT = f"{PERF_FOLDER}/model/small.ckpt"
SMALL_SUMMARY = f"{PERF_FOLDER}/model/small.json"
TASK_FILES = [f"{PERF_FOLDER}/tasks/{name}.parquet" for name in PERF.benchmarks]
IS_CUT = PERF.limits.rows and not any(each.published for each in PERF.benchmarks.values())
# Tasks that are not cut to size need far more of both.
TASK_MB, TASK_MINUTES = (3500, 60) if IS_CUT else (32_000, 720)

SCORE_TABLES = tables("task_scores", "task_standings", "task_counts", "tasks_left_out")
DISTANCE_TABLES = tables("task_distances", "task_properties", "model_prior")
CORRELATION_TABLES = tables(
    "correlation", "partial_correlation", "context_sweep", "distance_spread"
)


def model_checkpoint(wildcards):
    if PERF.checkpoint and not PERF.checkpoint.is_file():
        stop(f"bad config: performance.model: {PERF.checkpoint} is not a file")
    named = f"{RESULTS}/downloads/checkpoints/{RELEASE.file}" if RELEASE else SMALL_CHECKPOINT
    return str(PERF.checkpoint or named)


def checkpoint_version(wildcards):
    """Snakemake misses an input that is replaced by an older file, as `mv` or `rsync` leaves it."""
    return fingerprint.of_files([PERF.checkpoint] if PERF.checkpoint else [])


def published_version(wildcards):
    benchmarks = PERF.benchmarks.values()
    return fingerprint.of_files(each.published.file() for each in benchmarks if each.published)


def model_prior_version(wildcards):
    if PERF.prior:
        return prior_version(PERF.prior, "performance.prior")
    return MODEL_PRIOR.fingerprint()


def benchmark_settings(wildcards):
    return PERF.benchmarks[wildcards.benchmark].without_scores()


def task_limits(wildcards):
    """Published scores are of whole tasks, so their sizes are the ones to control for."""
    is_whole = PERF.benchmarks[wildcards.benchmark].published
    return {"rows": None, "features": None} if is_whole else PERF.limits.plain()


def benchmark_inputs(wildcards):
    name = wildcards.benchmark
    with checking_config(f"performance.benchmarks.{name}"):
        PERF.benchmarks[name].files()
    if PERF.benchmarks[name].needs_download():
        return {"downloaded": f"{RESULTS}/downloads/benchmarks/{name}.json"}
    return {"corpus": corpus(source)} if (source := PERF.derived_from().get(name)) else {}


def score_files(wildcards):
    """For each benchmark, its published file or what the models' jobs write."""
    files = {}
    for position, (name, benchmark) in enumerate(PERF.benchmarks.items()):
        if benchmark.published:
            with checking_config(f"performance.benchmarks.{name}.published"):
                files[f"scores_{position}"] = str(benchmark.published.file())
        else:
            files[f"scores_{position}"] = [
                f"{PERF_FOLDER}/scores/{name}/{models}-{shard}.parquet"
                for models in ("baselines", "tabicl")
                for shard in PERF_SHARDS
            ]
    return files


def embedding_files(wildcards):
    folders = {"prior": "prior"} | {at: f"tasks/{name}" for at, name in enumerate(PERF.benchmarks)}
    return {
        f"embedded_{key}": [f"{PERF_FOLDER}/embedded/{folder}/{at}.parquet" for at in PERF_SHARDS]
        for key, folder in folders.items()
        if EMBEDDINGS.keys() & set(PERF.representations)
    }


def estimator_versions():
    return [estimator_fingerprint(name, each) for name, each in PERF.baselines.items()]


def performance_files_version():
    """Of the user's files, so that the report leaves out results that an edit has outdated."""
    # A missing file stops only a run that needs it.
    with suppress(TabgapError, OSError):
        files = [PERF.checkpoint] if PERF.checkpoint else []
        for each in PERF.benchmarks.values():
            files += [*each.files(), *([each.published.file()] if each.published else [])]
        prior = MODEL_PRIOR.fingerprint() if PERF.prior else None
        return [fingerprint.of_files(files), prior, estimator_versions()]
