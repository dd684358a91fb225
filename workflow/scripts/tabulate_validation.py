from job import job

from tabgap import stored
from tabgap.search.validation import DEFAULT, validated_table

with job(snakemake):
    candidates = stored.read_json(snakemake.input.candidates) | DEFAULT
    results = map(stored.read_json, [*snakemake.input.results, snakemake.input.default])
    table = validated_table(snakemake.params.label, candidates, list(filter(None, results)))
    stored.publish(table, snakemake.output.table)
