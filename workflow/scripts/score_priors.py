from job import job, without_scikit_learn

from tabgap import stored
from tabgap.corpora.corpus import Corpus
from tabgap.features.settings import FeatureSettings
from tabgap.gap.featurizing import featurize_side
from tabgap.gap.ranking import score_priors
from tabgap.gap.sampling import draw_together
from tabgap.gap.settings import CoverageSettings

with job(snakemake):
    params, seed, real = snakemake.params, int(snakemake.wildcards.seed), snakemake.wildcards.b
    if params.preprocess == "raw":
        without_scikit_learn()
    corpora = dict(zip(params.names, map(Corpus, snakemake.input.indexes), strict=True))
    indexes = {name: corpus.index for name, corpus in corpora.items()}
    features, samples = FeatureSettings(**params.features), {}
    for name, side in draw_together(indexes, params.sample_size, seed, params.match_rows).items():
        tables = corpora[name].stream(side.index)
        by_set = featurize_side(tables, side, seed, ["full"], features, params.preprocess)
        samples[name] = by_set["full"]
    real_samples, coverage = samples.pop(real), CoverageSettings(**params.coverage)
    priors = score_priors(samples, real_samples, params.rounds, seed, coverage)
    stored.write_json({"against": real, "priors": priors}, snakemake.output.result)
