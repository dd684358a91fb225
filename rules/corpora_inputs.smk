# Each corpus's files, and its version for this run.

from tabgap import stored

POOL = 2 * CONFIG.sample_size
# Corpora that a stage derives from the configured ones are added here, as "<name>@<variant>".
CORPORA = dict(CONFIG.corpora)
# A job on a cluster reads the workflow again, by when a corpus may have been edited.
VERSIONS_FILE = STATE / "corpus-versions.json"
VERSIONS = {} if workflow.is_main_process else stored.read_json(VERSIONS_FILE)


def shards_of(name):
    folder = f"{RESULTS}/corpora/{name}"
    return [f"{folder}/shard-{shard}.parquet" for shard in range(CORPORA[name].shards)]


def corpus(name):
    """A built corpus's files. The first is the index, which `Corpus` opens."""
    return [f"{RESULTS}/corpora/{name}/index.parquet", *shards_of(name)]


def version_at_start(name):
    if name not in VERSIONS:
        CORPORA[name].check()
        VERSIONS[name] = CORPORA[name].fingerprint()
    return VERSIONS[name]


def source_fingerprint(name):
    """Also stops the run if the corpus cannot be built. Call it only for one that is needed."""
    with checking_config(f"corpora.{name.partition('@')[0]}"):
        return version_at_start(name)


def prior_version(name, key):
    if not CORPORA[name].is_synthetic:
        stop(f"bad config: {key}: {name} holds real tables, and is no prior")
    return source_fingerprint(name)


def pool_of(name):
    """Zero for a source that gives all it has, so that `sample_size` does not reread it."""
    return POOL if CORPORA[name].is_synthetic or CORPORA[name].needs_download() else 0


def download_folder(name):
    source_fingerprint(name)
    identity = fingerprint.of_values(CORPORA[name].download_identity(POOL))
    return f"{RESULTS}/downloads/{name}-{identity}"


def source_inputs(name):
    inputs = {}
    if donor := getattr(CORPORA[name], "shapes_from", None):
        inputs["shapes"] = corpus(donor)[0]
    if CORPORA[name].needs_download():
        inputs["downloaded"] = f"{RESULTS}/downloads/{name}.json"
    return inputs


def shaped_like(name, real):
    """The name of the corpus that is prior `name` with the shapes of `real`."""
    if getattr(CORPORA[name], "shapes_from", real) == real:
        return name
    CORPORA[f"{name}@{real}"] = CORPORA[name].model_copy(update={"shapes_from": real})
    return f"{name}@{real}"
