from job import job, without_scikit_learn

from tabgap import stored
from tabgap.corpora.corpus import Corpus
from tabgap.features.profile import FeatureSettings
from tabgap.search.evaluator import Evaluator, search_slots
from tabgap.search.grid import score_shard

with job(snakemake):
    inputs, params = snakemake.input, snakemake.params
    if params.preprocess == "raw":
        without_scikit_learn()
    real = Corpus(inputs.real[0])
    slots = search_slots(real, params.tables, params.seed)
    scores = score_shard(
        Evaluator(real, slots, FeatureSettings(**params.features), params.preprocess),
        stored.read_frames(inputs.features),
        [stored.read_frame(path) for path in inputs.lookups],
        stored.read_frame(inputs.uses).setting.to_numpy(),
        (int(snakemake.wildcards.shard), params.shards),
        snakemake.threads,
    )
    stored.write_frame(scores, snakemake.output.scores)
