# In: a config entry under `corpora`.
# Out: corpora/<name>/, its tables in shards with an index, and what was found and skipped.

# What a job reads when it is given a whole corpus.
CORPUS = "build_shard.shard", "index_corpus.index", "index_corpus.changes"


localrules:
    download_corpus,
    count_corpora,


# Fetch a corpus's files, where the controller runs: other nodes may be offline.
use rule job as download_corpus with:
    output:
        done="<results>/downloads/{corpus}.json",
    log:
        "<results>/logs/download_corpus/{corpus}.log",


# Read or draw a share of a corpus's tables.
use rule job as build_shard with:
    input:
        shapes=planned("index_corpus.index"),
        downloaded=planned("download_corpus.done"),
    output:
        shard="<results>/corpora/{corpus}/shard-{shard}.parquet",
        changes="<results>/corpora/{corpus}/changes-{shard}.parquet",
    log:
        "<results>/logs/build_shard/{corpus}/{shard}.log",
    priority: 1


# List a corpus's tables, find duplicates and families, and refuse a corpus that is too small.
use rule job as index_corpus with:
    input:
        shards=planned("build_shard.shard"),
        changes=planned("build_shard.changes"),
    output:
        index="<results>/corpora/{corpus}/index.parquet",
        changes="<results>/corpora/{corpus}/changes.parquet",
    log:
        "<results>/logs/index_corpus/{corpus}.log",


# Tabulate what each corpus found, used and skipped, and what reading its files changed.
use rule job as count_corpora with:
    input:
        corpora=planned(*CORPUS),
    output:
        **tables("corpora", "skipped", "reading"),
    log:
        "<results>/logs/count_corpora.log",
