# How far is a synthetic prior from real tables? README.md lists the targets.


include: "rules/setup.smk"
include: "rules/common.smk"
include: "rules/corpora_inputs.smk"
include: "rules/search_inputs.smk"
include: "rules/stages.smk"
include: "rules/handlers.smk"


report: "workflow/captions/workflow.rst"


include: "rules/corpora.smk"
include: "rules/features.smk"
include: "rules/compare.smk"
include: "rules/ranking.smk"
include: "rules/grid.smk"
include: "rules/optimize.smk"
include: "rules/performance.smk"
include: "rules/fitting.smk"
include: "rules/ablation.smk"
include: "rules/report.smk"


localrules:
    all,


rule all:
    """Compare each pair of corpora, and write the report."""
    default_target: True
    input:
        stage_files("gap"),


onstart:
    start_run()


onsuccess:
    show_outcome()


onerror:
    show_failures()
