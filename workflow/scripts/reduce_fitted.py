from job import job

from tabgap import stored
from tabgap.fitting.evaluation import fit_tables

with job(snakemake):
    for name, table in fit_tables([*map(stored.read_json, snakemake.input.results)]).items():
        stored.publish(table, snakemake.output[name])
