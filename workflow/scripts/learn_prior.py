from job import job

from tabgap import stored
from tabgap.corpora.corpus import Corpus
from tabgap.fitting.fit import fit_prior
from tabgap.fitting.settings import FitSettings
from tabgap.fitting.sides import Protocol
from tabgap.fitting.splits import split_by_source
from tabgap.tables.source import parse_source

with job(snakemake):
    params, output, seed = snakemake.params, snakemake.output, int(snakemake.wildcards.seed)
    corpus, settings = Corpus(snakemake.input.corpus[0]), FitSettings(**params.settings)
    base, protocol = parse_source(params.base), Protocol(**params.protocol)
    base.require_unchanged(params.version)
    parts = split_by_source(corpus.index, corpus.name, settings, seed)
    model, candidates = fit_prior(corpus, parts, base, settings.column_kinds, protocol, seed)
    model.save(output.prior)
    stored.write_frame(parts.reset_index(), output.parts)
    stored.write_json(candidates, output.choices)
