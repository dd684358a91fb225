# Paths, code fingerprints and resources that every stage's rules share.

from functools import cache
from importlib.metadata import version

from tabgap import fingerprint
from tabgap.config import CORPUS_NAME

RESULTS = CONFIG.results
LOGS = f"{RESULTS}/logs"
BENCHMARKS = f"{RESULTS}/benchmarks"
REPORT = f"{RESULTS}/report.html"
ENV = str(ROOT / "envs" / "tabgap.yaml")


wildcard_constraints:
    corpus=f"{CORPUS_NAME}(@{CORPUS_NAME})?",
    seed=r"\d+",
    shard=r"\d+",


def table(name):
    """A result table, for `stored.publish` and `Section.read`."""
    return [f"{RESULTS}/tables/{name}.csv", f"{RESULTS}/tables/{name}.parquet"]


def tables(*names):
    return {name: table(name) for name in names}


@cache
def code(script, *packages):
    """A fingerprint of a script, of the library code that it imports, and of these packages."""
    own = fingerprint.of_code(ROOT / "workflow" / "scripts" / f"{script}.py")
    return [own, *map(version, packages)]


def scaled(first_try):
    """A resource (MB or minutes) that grows with each retry.

    First tries are at least twice the use in results/benchmarks/ under the default config.
    """
    return lambda wildcards, attempt: int(first_try * attempt) + 1
