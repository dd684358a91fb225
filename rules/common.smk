# Paths, fingerprints and resources that every stage's rules share.

import shutil
from collections import namedtuple
from contextlib import suppress
from functools import cache
from importlib.metadata import version

from tabgap import fingerprint, stored
from tabgap.config import CORPUS_NAME
from tabgap.search.space import check_axes

RESULTS = CONFIG.results
LOGS = f"{RESULTS}/logs"
BENCHMARKS = f"{RESULTS}/benchmarks"
REPORT = f"{RESULTS}/report.html"
FAILURES = STATE / "failures"
VERSIONS = STATE / "corpus-versions.json"
ENV = str(ROOT / "envs" / "tabgap.yaml")
POOL = 2 * CONFIG.sample_size

# Corpora that a stage derives from the configured ones are added here, as "<name>@<variant>".
CORPORA = dict(CONFIG.corpora)


wildcard_constraints:
    corpus=f"{CORPUS_NAME}(@{CORPUS_NAME})?",
    seed=r"\d+",
    shard=r"\d+",


def table(name):
    """A result table, for `stored.publish` and `Section.read`."""
    return [f"{RESULTS}/tables/{name}.csv", f"{RESULTS}/tables/{name}.parquet"]


def tables(*names):
    return {name: table(name) for name in names}


def shards_of(name):
    folder = f"{RESULTS}/corpora/{name}"
    return [f"{folder}/shard-{shard}.parquet" for shard in range(CORPORA[name].shards)]


def corpus(name):
    """A built corpus's files. The first is the index, which `Corpus` opens."""
    return [f"{RESULTS}/corpora/{name}/index.parquet", *shards_of(name)]


@cache
def code(script, *packages):
    """A fingerprint of a script, of the library code that it imports, and of these packages."""
    own = fingerprint.of_code(ROOT / "workflow" / "scripts" / f"{script}.py")
    return [own, *map(version, packages)]


@cache
def version_at_start(name):
    """A job on a cluster reads the workflow again, by when the corpus may have been edited."""
    if not workflow.is_main_process:
        return stored.read_json(VERSIONS)[name]
    CORPORA[name].check()
    return CORPORA[name].fingerprint()


def source_fingerprint(name):
    """Also stops the run if the corpus cannot be built. Call it only for one that is needed."""
    try:
        return version_at_start(name)
    except TabgapError as error:
        stop(f"bad config: corpora.{name.partition('@')[0]}: {error}")


def prior_version(name, key):
    if not CORPORA[name].is_synthetic:
        stop(f"bad config: {key}: {name} holds real tables, and is no prior")
    return source_fingerprint(name)


def scaled(first_try):
    """A resource (MB or minutes) that grows with each retry.

    First tries are at least twice the use in results/benchmarks/ under the default config.
    """
    return lambda wildcards, attempt: int(first_try * attempt) + 1


Stage = namedtuple("Stage", "target inputs settings corpora drawn")
STAGES = {}


def stage(name, inputs, settings, corpora, drawn=(), target=None):
    """Give a target its section of the report, which `tabgap.report.<name>` builds.

    `inputs` maps names to the files that the section reads, `settings` holds the plain values
    that decide them, and `corpora` names the built corpora that they come from. `drawn` names
    priors that the stage draws from itself.
    """
    STAGES[name] = Stage(target or name, inputs, settings, list(corpora), list(drawn))


def settings_of(*keys):
    return CONFIG.model_dump(mode="json", include=set(keys))


def stage_files(name):
    """What a stage's target asks for."""
    return [*STAGES[name].inputs.values(), *table("corpora"), *table("skipped"), REPORT]


@cache
def stamp(name):
    """Changes when a stage's results may have."""
    corpora = STAGES[name].corpora
    donors = {getattr(CORPORA[each], "shapes_from", None) for each in corpora} - {None}
    return fingerprint.of_values(
        STAGES[name].settings,
        [CORPORA[each].fingerprint() for each in [*corpora, *sorted(donors), *STAGES[name].drawn]],
        [CONFIG.sample_size, CONFIG.min_rows, CONFIG.features.plain(), CONFIG.coverage.plain()],
        library_code(),
    )


@cache
def library_code():
    files = sorted(fingerprint.LIBRARY.rglob("*.py"))
    return fingerprint.of_values([file.read_text(encoding="utf-8") for file in files])


def is_current(name):
    try:
        return Path(RESULTS, "sections", f"{name}.stamp").read_text() == stamp(name)
    except (OSError, TabgapError):
        return False


@cache
def stages_shown():
    """The stages asked for, and those that ran before and whose results still hold."""
    targets = workflow.dag_settings.targets
    asked = [name for name, each in STAGES.items() if each.target in targets] or ["gap"]
    return [name for name in STAGES if name in asked or is_current(name)]


def stages_out_of_date():
    ran = [name for name in STAGES if Path(RESULTS, "sections", f"{name}.stamp").exists()]
    return [STAGES[name].target for name in ran if name not in stages_shown()]


def corpora_shown():
    return list(dict.fromkeys(each for name in stages_shown() for each in STAGES[name].corpora))


def start_run():
    shutil.rmtree(FAILURES, ignore_errors=True)
    provenance.mark(Path(RESULTS), STATE)
    versions = {}
    for name in CORPORA:
        with suppress(TabgapError, OSError):  # only a run that needs this corpus is stopped
            versions[name] = version_at_start(name)
    stored.write_json(versions, VERSIONS)


def show_failures():
    """Repeat each distinct cause that a job recorded, as the run's last lines."""
    for cause in dict.fromkeys(path.read_text() for path in sorted(FAILURES.glob("*"))):
        print(f"\ntabgap: {cause}", file=sys.stderr)


def show_outcome():
    if Path(REPORT).exists():
        for row in stored.read_frame(table("corpora")[1]).itertuples():
            counts = f"{row.found} tables found, {row.used} used, {row.skipped} skipped"
            print(f"{row.corpus}: {counts}", file=sys.stderr)
        print(f"Report: {REPORT}", file=sys.stderr)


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


def searched_prior(axes, key):
    """The prior that `grid` names, once it is known to take every point of the axes."""
    try:
        check_axes(CORPORA[CONFIG.grid.prior], axes, CONFIG.grid.resolution, key)
    except TabgapError as error:
        stop(f"bad config: {error}")
    return CORPORA[CONFIG.grid.prior].plain()


def validation(seen, search, candidate):
    return f"{RESULTS}/validation/{seen}/{search}-{candidate}.json"


def candidates_of(search):
    return {} if search == "none" else {"candidates": f"{RESULTS}/{search}/candidates.json"}


def shaped_like(name, real):
    """The name of the corpus that is prior `name` with the shapes of `real`."""
    if getattr(CORPORA[name], "shapes_from", real) == real:
        return name
    CORPORA[f"{name}@{real}"] = CORPORA[name].model_copy(update={"shapes_from": real})
    return f"{name}@{real}"
