from pathlib import Path

from job import job

from tabgap import stored
from tabgap.corpora.build import load_records
from tabgap.corpora.corpus import Corpus
from tabgap.tables.shards import write_shard
from tabgap.tables.source import Request, parse_source

with job(snakemake):
    inputs, params, name = snakemake.input, snakemake.params, snakemake.wildcards.corpus
    source = parse_source(params.source)
    source.require_unchanged(params.version)
    request = Request(
        name,
        params.pool,
        Corpus(inputs.shapes).shapes() if inputs.get("shapes") else (),
        Path(stored.read_json(inputs.downloaded) if inputs.get("downloaded") else ""),
    )
    entries = source.entries(request)[int(snakemake.wildcards.shard) :: source.shards]
    records = load_records(source, name, entries, params.min_rows, snakemake.threads)
    write_shard(records, snakemake.output.shard)
