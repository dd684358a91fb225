from job import job

from tabgap import stored
from tabgap.performance import correlation
from tabgap.tasks.task import WHOLE

with job(snakemake):
    standings, distances, properties = (
        stored.read_frame(snakemake.input[f"task_{name}"][1])
        for name in ("standings", "distances", "properties")
    )
    whole, output = standings[standings.context == WHOLE], snakemake.output
    partial = correlation.partial_correlations(whole, distances, properties)
    stored.publish(correlation.correlations(whole, distances), output.correlation)
    stored.publish(partial, output.partial_correlation)
    stored.publish(correlation.context_sweep(standings, distances), output.context_sweep)
    stored.publish(correlation.spread(distances), output.distance_spread)
