from job import job

from tabgap import stored
from tabgap.features.profile import FeatureSettings
from tabgap.search.grid import featurize_shard

with job(snakemake):
    settings = FeatureSettings(**snakemake.params.features)
    features = featurize_shard(snakemake.input.tables, settings, snakemake.params.preprocess)
    stored.write_frame(features, snakemake.output.features)
