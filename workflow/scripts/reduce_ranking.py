import pandas as pd
from job import job

from tabgap import stored
from tabgap.gap.ranking import difference_table, ranking_table

KEYS = ["against", "feature_set"]

with job(snakemake):
    results = [result for path in snakemake.input.results for result in stored.read_json(path)]
    seeds = {}
    for result in results:
        if "priors" in result:
            seeds.setdefault((result["against"], result["feature_set"]), []).append(
                result["priors"]
            )
    for name, reduce in {"ranking": ranking_table, "differences": difference_table}.items():
        table = pd.concat({key: reduce(own) for key, own in seeds.items()}, names=KEYS)
        stored.publish(table.reset_index(KEYS), snakemake.output[name])
    refused = [result for result in results if "reason" in result]
    stored.publish(
        pd.DataFrame(refused, columns=[*KEYS, "seed", "reason"]), snakemake.output.not_ranked
    )
