from job import job, without_scikit_learn

from tabgap import stored
from tabgap.errors import TooFewTables
from tabgap.features.profile import FeatureSettings
from tabgap.features.samples import read_note, read_samples
from tabgap.features.sets import FEATURE_SETS
from tabgap.gap.comparison import measure
from tabgap.gap.sampling import YARDSTICKS, shown_as
from tabgap.gap.settings import CoverageSettings

with job(snakemake):
    without_scikit_learn()
    params, wildcards, parts = snakemake.params, snakemake.wildcards, snakemake.input.features
    feature_set, seed = wildcards.feature_set, int(wildcards.seed)
    result = read_note(parts[0])
    if "reason" not in result:
        a, b = (read_samples(parts, side, feature_set) for side in "ab")
        names = FEATURE_SETS[feature_set].names(FeatureSettings(**params.features))
        coverage = CoverageSettings(**params.coverage)
        try:
            result = measure(a, b, result["n"], params.rounds, seed, coverage, names)
        except TooFewTables as error:
            if feature_set == "full" and wildcards.b not in YARDSTICKS:
                raise
            result = {"reason": str(error)}
    pair = {"a": wildcards.a, "b": shown_as(wildcards.a, wildcards.b)}
    stored.write_json(
        pair | {"feature_set": feature_set, "seed": seed} | result, snakemake.output.result
    )
