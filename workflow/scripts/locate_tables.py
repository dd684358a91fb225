from job import job

from tabgap import stored
from tabgap.features.paper import full_names
from tabgap.features.profile import FeatureSettings
from tabgap.features.samples import read_samples
from tabgap.gap.coverage import by_table
from tabgap.gap.settings import CoverageSettings

with job(snakemake):
    a, b = (read_samples(snakemake.input.features, side, "full") for side in "ab")
    names = full_names(FeatureSettings(**snakemake.params.features))
    located = by_table(a, b, CoverageSettings(**snakemake.params.coverage), names)
    located.insert(0, "a", snakemake.wildcards.a)
    located.insert(1, "b", snakemake.wildcards.b)
    stored.write_frame(located, snakemake.output.located)
