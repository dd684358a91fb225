# In: the tables of each stage that was asked for, or that ran before and still holds.
# Out: figures/<stage>/ and report.html.


localrules:
    build_section,
    build_report,


rule build_section:
    """Draw one stage's figures, and put its results into words."""
    input:
        unpack(lambda w: STAGES[w.stage].inputs),
    output:
        section=f"{RESULTS}/sections/{{stage}}.json",
        stamp=f"{RESULTS}/sections/{{stage}}.stamp",
        figures=report(
            directory(f"{RESULTS}/figures/{{stage}}"),
            patterns=["{name}.png"],
            caption="../workflow/captions/figure.rst",
            category="{stage}",
            labels={"figure": "{name}"},
        ),
    log:
        f"{LOGS}/build_section/{{stage}}.log",
    benchmark:
        f"{BENCHMARKS}/build_section/{{stage}}.tsv"
    wildcard_constraints:
        stage="|".join(STAGES),
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=scaled(1000),
        runtime=scaled(5),
    params:
        config=CONFIG.plain(),
        stamp=lambda w: stamp(w.stage),
        figures=lambda w, output: Path(output.figures),
    script:
        "../workflow/scripts/build_section.py"


rule build_report:
    """Join the sections into one self-contained page."""
    input:
        **tables("corpora", "skipped"),
        sections=lambda w: [f"{RESULTS}/sections/{name}.json" for name in stages_shown()],
    output:
        page=report(REPORT, caption="../workflow/captions/page.rst", category="report"),
    log:
        f"{LOGS}/build_report.log",
    benchmark:
        f"{BENCHMARKS}/build_report.tsv"
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=scaled(1000),
        runtime=scaled(5),
    params:
        config=CONFIG.plain(),
        out_of_date=lambda w: stages_out_of_date(),
        template=fingerprint.of_files(fingerprint.LIBRARY.glob("report/templates/*")),
        code=code("build_report"),
    script:
        "../workflow/scripts/build_report.py"
