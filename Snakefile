# How far is a synthetic prior from real tables? README.md lists the targets.
#
# The rules say where each job's outputs lie. What a job does, what it reads and whether it is
# current come from the plan, in src/tabgap/plan/.


report: "workflow/captions/workflow.rst"


include: "rules/common.smk"
include: "rules/corpora.smk"
include: "rules/gap.smk"
include: "rules/search.smk"
include: "rules/performance.smk"
include: "rules/fitting.smk"
include: "rules/training.smk"
include: "rules/leaderboard.smk"
include: "rules/improving.smk"
include: "rules/report.smk"


rule all:
    """Compare each pair of corpora, and write the report."""
    default_target: True
    input:
        REPORT,


onstart:
    BRIDGE.start()


onsuccess:
    BRIDGE.end()


onerror:
    BRIDGE.end(failed=True)
