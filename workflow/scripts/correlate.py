from job import job

from tabgap import stored
from tabgap.performance import analysis
from tabgap.performance.tasks import WHOLE

with job(snakemake):
    standings, distances, properties = (
        stored.read_frame(snakemake.input[f"task_{name}"][1])
        for name in ("standings", "distances", "properties")
    )
    whole, output = standings[standings.context == WHOLE], snakemake.output
    partial = analysis.partial_correlations(whole, distances, properties)
    stored.publish(analysis.correlations(whole, distances), output.correlation)
    stored.publish(partial, output.partial_correlation)
    stored.publish(analysis.context_sweep(standings, distances), output.context_sweep)
    stored.publish(analysis.spread(distances), output.distance_spread)
