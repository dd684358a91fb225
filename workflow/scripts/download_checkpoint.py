import shutil

from job import job

from tabgap import stored
from tabgap.training.releases import download_checkpoint

with job(snakemake), stored.replacing(snakemake.output.checkpoint) as partial:
    shutil.copyfile(download_checkpoint(snakemake.params.file), partial)
