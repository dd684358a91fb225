from job import job

from tabgap.corpora.corpus import Corpus
from tabgap.errors import TooFewTables
from tabgap.features.profile import FeatureSettings
from tabgap.features.samples import write_samples
from tabgap.gap.comparison import featurize_side
from tabgap.gap.sampling import YARDSTICKS, draw_pair, share_of

with job(snakemake):
    params, wildcards = snakemake.params, snakemake.wildcards
    a, b = Corpus(snakemake.input.a[0]), Corpus(snakemake.input.b[0])
    size = None if wildcards.draw == "all" else params.sample_size
    if wildcards.b not in YARDSTICKS:
        draw = draw_pair(a.index, b.index, (a.name, b.name), size, wildcards.draw)
    else:
        try:
            draw = YARDSTICKS[wildcards.b](a.index, a.name, size, wildcards.draw)
        except TooFewTables as error:
            # The pair's own comparison can stand without it, so it is recorded and not raised.
            write_samples({}, snakemake.output.features, {"reason": str(error)})
            raise SystemExit from None
    if params.match_rows:
        draw = draw.with_matched_rows()

    settings, sides = FeatureSettings(**params.features), {}
    for name, corpus, whole in (("a", a, draw.a), ("b", b, draw.b)):
        side = share_of(whole, int(wildcards.shard), params.shards)
        tables = corpus.stream(side.index)
        sides[name] = featurize_side(
            tables, side, wildcards.draw, params.feature_sets, settings, params.preprocess
        )
    write_samples(sides, snakemake.output.features, {"n": len(draw.a)})
