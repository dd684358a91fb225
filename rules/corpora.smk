# In: a config entry under `corpora`.
# Out: corpora/<name>/, its tables in shards with an index, and what was found and skipped.


localrules:
    download_corpus,
    count_corpora,


rule download_corpus:
    """Fetch a corpus's files. Local, because compute nodes may be offline."""
    output:
        done=f"{RESULTS}/downloads/{{corpus}}.json",
    log:
        f"{LOGS}/download_corpus/{{corpus}}.log",
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=scaled(2000),
        runtime=scaled(1200),
    params:
        source=lambda w: CORPORA[w.corpus].plain(),
        pool=POOL,
        files=lambda w: fingerprint.of_files(CORPORA[w.corpus].files()),
        # Not an output, so that an interrupted download keeps what it has.
        folder=lambda w: download_folder(w.corpus),
    script:
        "../workflow/scripts/download_corpus.py"


rule build_shard:
    """Read or draw a share of a corpus's tables."""
    input:
        unpack(lambda w: source_inputs(w.corpus)),
    output:
        shard=f"{RESULTS}/corpora/{{corpus}}/shard-{{shard}}.parquet",
    log:
        f"{LOGS}/build_shard/{{corpus}}/{{shard}}.log",
    benchmark:
        f"{BENCHMARKS}/build_shard/{{corpus}}/{{shard}}.tsv"
    priority: 1
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=lambda w, threads, attempt: (1000 + 1000 * threads) * attempt,
        runtime=lambda w, attempt: int(20 + POOL / CORPORA[w.corpus].shards / 50) * attempt,
    params:
        source=lambda w: CORPORA[w.corpus].plain(),
        pool=lambda w: pool_of(w.corpus),
        min_rows=CONFIG.min_rows,
        version=lambda w: source_fingerprint(w.corpus),
        code=code("build_shard"),
    script:
        "../workflow/scripts/build_shard.py"


rule index_corpus:
    """List a corpus's tables, mark duplicates, and refuse a corpus that is too small."""
    input:
        shards=lambda w: shards_of(w.corpus),
    output:
        index=f"{RESULTS}/corpora/{{corpus}}/index.parquet",
    log:
        f"{LOGS}/index_corpus/{{corpus}}.log",
    benchmark:
        f"{BENCHMARKS}/index_corpus/{{corpus}}.tsv"
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=scaled(1000),
        runtime=scaled(5),
    params:
        min_rows=CONFIG.min_rows,
        code=code("index_corpus"),
    script:
        "../workflow/scripts/index_corpus.py"


rule count_corpora:
    """Tabulate what each corpus found, used and skipped."""
    input:
        indexes=lambda w: [corpus(name)[0] for name in corpora_shown()],
    output:
        **tables("corpora", "skipped"),
    log:
        f"{LOGS}/count_corpora.log",
    benchmark:
        f"{BENCHMARKS}/count_corpora.tsv"
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=scaled(1000),
        runtime=scaled(5),
    params:
        code=code("count_corpora"),
    script:
        "../workflow/scripts/count_corpora.py"
