from importlib import import_module

from job import job

from tabgap import stored
from tabgap.config import Config
from tabgap.report.section import Section

with job(snakemake):
    stage, params = snakemake.wildcards.stage, snakemake.params
    module = import_module(f"tabgap.report.{stage}")
    section = Section(Config(**params.config), dict(snakemake.input.items()), params.figures)
    module.build(section)
    content = {"answers": section.answers, "blocks": section.blocks}
    stored.write_json({"target": stage, "title": module.TITLE} | content, snakemake.output.section)
    stored.write_text(params.stamp, snakemake.output.stamp)
