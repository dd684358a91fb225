from job import job

from tabgap import stored
from tabgap.performance.standings import tally
from tabgap.tables.shards import list_shard
from tabgap.tasks.published import Published, read_published

with job(snakemake):
    inputs, params = snakemake.input, snakemake.params
    listings = dict(zip(params.published, map(list_shard, inputs.tasks), strict=True))
    scores = {
        name: read_published(Published(**published), params.name_in_tabarena)
        if published
        else stored.read_frames(inputs[f"scores_{position}"])
        for position, (name, published) in enumerate(params.published.items())
    }
    for name, table in tally(listings, scores).items():
        stored.publish(table, snakemake.output[name])
