# In: two corpora. B is `_self` or `_by_source` for a yardstick of A.
# Out: comparisons/<a>/<b>/<draw>/, the features of both sides of one seed's sample, or with the
# draw `all`, of every table.

from tabgap.gap.sampling import SELF, YARDSTICKS

COMPARISONS = f"{RESULTS}/comparisons"

features_of = lambda a, b, draw: [
    f"{COMPARISONS}/{a}/{b}/{draw}/features-{shard}.parquet"
    for shard in range(CONFIG.feature_shards)
]


wildcard_constraints:
    a=CORPUS_NAME,
    b=f"_?{CORPUS_NAME}",
    draw=r"\d+|all",


rule featurize:
    """Draw a pair's sample, match its row counts, and compute a share of its features."""
    input:
        a=lambda w: corpus(w.a),
        b=lambda w: corpus(w.a if w.b in YARDSTICKS else w.b),
    output:
        features=f"{COMPARISONS}/{{a}}/{{b}}/{{draw}}/features-{{shard}}.parquet",
    log:
        f"{LOGS}/featurize/{{a}}/{{b}}/{{draw}}-{{shard}}.log",
    benchmark:
        f"{BENCHMARKS}/featurize/{{a}}/{{b}}/{{draw}}-{{shard}}.tsv"
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=scaled(1500),
        runtime=scaled(10 + POOL / CONFIG.feature_shards / 2000),
    params:
        feature_sets=lambda w: (
            ["full"] if w.b in YARDSTICKS or w.draw == "all" else CONFIG.feature_sets_of(w.a, w.b)
        ),
        sample_size=CONFIG.sample_size,
        match_rows=CONFIG.match_rows,
        preprocess=CONFIG.preprocess,
        features=CONFIG.features.plain(),
        shards=CONFIG.feature_shards,
        code=code("featurize", "tabicl"),
    script:
        "../workflow/scripts/featurize.py"
