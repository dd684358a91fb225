from job import job

from tabgap import stored
from tabgap.search.optimisers import best_trials

with job(snakemake):
    trials = stored.read_frames(snakemake.input.trials)
    stored.publish(trials, snakemake.output.trials)
    stored.write_json(best_trials(trials), snakemake.output.candidates)
