from job import job

from tabgap import stored
from tabgap.report.page import render_page

with job(snakemake):
    page = render_page(
        [stored.read_json(path) for path in snakemake.input.sections],
        snakemake.params.out_of_date,
        stored.read_frame(snakemake.input.corpora[1]),
        stored.read_frame(snakemake.input.skipped[1]),
        snakemake.params.config,
    )
    stored.write_text(page, snakemake.output.page)
