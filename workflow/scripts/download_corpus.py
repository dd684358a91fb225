from pathlib import Path

from job import job

from tabgap import stored
from tabgap.tables.source import Request, parse_source

with job(snakemake):
    folder = Path(snakemake.params.folder)
    folder.mkdir(parents=True, exist_ok=True)
    request = Request(snakemake.wildcards.corpus, snakemake.params.pool, downloads=folder)
    parse_source(snakemake.params.source).download(request)
    stored.write_json(str(folder), snakemake.output.done)
