from job import job

from tabgap import stored
from tabgap.gap.summary import result_tables

with job(snakemake):
    for name, table in result_tables(map(stored.read_json, snakemake.input.results)).items():
        stored.publish(table, snakemake.output[name])
