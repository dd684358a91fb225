from job import job

from tabgap import stored
from tabgap.corpora.corpus import Corpus
from tabgap.features.profile import FeatureSettings
from tabgap.gap.settings import CoverageSettings
from tabgap.search.evaluator import search_slots, unseen
from tabgap.search.settings import ValidationSettings
from tabgap.search.validation import DEFAULT, validate
from tabgap.tables.source import parse_source

with job(snakemake):
    inputs, params, wildcards = snakemake.input, snakemake.params, snakemake.wildcards
    prior = parse_source(params.prior)
    prior.require_unchanged(params.version)
    candidates = stored.read_json(inputs.candidates) if inputs.get("candidates") else DEFAULT
    result = None  # a small grid can have fewer distinct samples than there are ranks
    if candidate := candidates.get(wildcards.candidate):
        real = Corpus(inputs.real[0])
        result = validate(
            prior.with_params(candidate["changes"]),
            real,
            unseen(real, search_slots(real, int(wildcards.seen), params.seed)),
            params.seed,
            ValidationSettings(**params.validation),
            FeatureSettings(**params.features),
            params.preprocess,
            CoverageSettings(**params.coverage),
            snakemake.threads,
        )
    stored.write_json(result, snakemake.output.result)
