from job import job

from tabgap import stored
from tabgap.corpora.corpus import Corpus
from tabgap.fitting.evaluation import evaluate
from tabgap.fitting.sides import Protocol
from tabgap.fitting.splits import count_parts, read_parts
from tabgap.priors.fitted import Fitted
from tabgap.tables.source import parse_source

with job(snakemake):
    inputs, params, seed = snakemake.input, snakemake.params, int(snakemake.wildcards.seed)
    corpus, base, parts = Corpus(inputs.corpus[0]), Corpus(inputs.base[0]), read_parts(inputs.parts)
    prior = parse_source(params.base)
    prior.require_unchanged(params.version)
    fitted = Fitted.over(prior, inputs.prior)
    protocol = Protocol(**params.protocol)
    result = evaluate(corpus, parts, base, fitted, params.feature_sets, protocol, seed)
    about = {
        "against": corpus.name,
        "split": seed,
        "parts": count_parts(corpus.index, parts).to_dict("records"),
        "candidates": stored.read_json(inputs.choices),
    }
    stored.write_json(about | result, snakemake.output.result)
