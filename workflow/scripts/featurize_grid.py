from job import job

from tabgap import stored
from tabgap.features.settings import FeatureSettings
from tabgap.search.scoring import featurize_shard

with job(snakemake):
    features = featurize_shard(snakemake.input.tables, FeatureSettings(**snakemake.params.features))
    stored.write_frame(features, snakemake.output.features)
