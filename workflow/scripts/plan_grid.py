import pandas as pd
from job import job

from tabgap import stored
from tabgap.search.grid import plan_grid
from tabgap.search.settings import GridSettings
from tabgap.tables.source import parse_source

with job(snakemake):
    grid = GridSettings(**snakemake.params.space)
    settings, uses = plan_grid(parse_source(snakemake.params.prior), grid.axes, grid.resolution)
    stored.write_json(settings, snakemake.output.settings)
    stored.write_frame(pd.DataFrame({"setting": uses}), snakemake.output.uses)
