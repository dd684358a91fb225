from job import job, without_scikit_learn

from tabgap import stored
from tabgap.corpora.corpus import Corpus
from tabgap.errors import TooFewTables
from tabgap.features.profile import FeatureSettings
from tabgap.gap.comparison import featurize_side
from tabgap.gap.ranking import of_one_size, score_priors
from tabgap.gap.sampling import draw_together
from tabgap.gap.settings import CoverageSettings

with job(snakemake):
    params, seed, real = snakemake.params, int(snakemake.wildcards.seed), snakemake.wildcards.b
    if params.preprocess == "raw":
        without_scikit_learn()
    corpora = dict(zip(params.names, map(Corpus, snakemake.input.indexes), strict=True))
    indexes = {name: corpus.index for name, corpus in corpora.items()}
    features, coverage = FeatureSettings(**params.features), CoverageSettings(**params.coverage)
    samples = {}
    for name, side in draw_together(indexes, params.sample_size, seed, params.match_rows).items():
        tables = corpora[name].stream(side.index)
        samples[name] = featurize_side(tables, side, seed, params.sets, features, params.preprocess)
    results = []
    for name in params.sets:
        about = {"against": real, "feature_set": name, "seed": seed}
        try:
            sides = of_one_size({side: by_set[name] for side, by_set in samples.items()}, seed)
            of_real = sides.pop(real)
            results.append(
                about | {"priors": score_priors(sides, of_real, params.rounds, seed, coverage)}
            )
        except TooFewTables as error:
            if name == "full":
                raise
            results.append(about | {"reason": str(error)})
    stored.write_json(results, snakemake.output.result)
