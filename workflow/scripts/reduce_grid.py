from job import job

from tabgap import stored
from tabgap.search.reduction import best_samples, join_scores, sensitivity
from tabgap.search.settings import GridSettings

with job(snakemake):
    grid = GridSettings(**snakemake.params.space)
    scores = stored.read_frames(snakemake.input.scores)
    configurations = join_scores(scores, grid.axes, grid.resolution)
    best = best_samples(configurations, grid.axes, grid.resolution, snakemake.params.top)
    stored.write_frame(configurations, snakemake.output.configurations)
    stored.write_json(dict(enumerate(best, start=1)), snakemake.output.candidates)
    stored.publish(sensitivity(configurations, grid.axes), snakemake.output.sensitivity)
