import pandas as pd
from job import job

from tabgap import stored
from tabgap.gap.ranking import difference_table, ranking_table

with job(snakemake):
    seeds = {}
    for result in map(stored.read_json, snakemake.input.results):
        seeds.setdefault(result["against"], []).append(result["priors"])
    for name, reduce in {"ranking": ranking_table, "differences": difference_table}.items():
        table = pd.concat({real: reduce(own) for real, own in seeds.items()}, names=["against"])
        stored.publish(table.reset_index("against"), snakemake.output[name])
