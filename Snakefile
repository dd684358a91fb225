# How far is a synthetic prior from real tables? README.md lists the targets.
#
# A rule says what its jobs read, and where their outputs lie. It runs the function of its name in
# src/tabgap/plan/, whose arguments and outputs have the names that the rule gives them.
# `planned("draw_grid.lookup")` stands for the output `lookup` of the rule `draw_grid`, and the plan
# says from which of its jobs, if any.


report: "workflow/captions/workflow.rst"


include: "rules/common.smk"
include: "rules/corpora.smk"
include: "rules/gap.smk"
include: "rules/search.smk"
include: "rules/performance.smk"
include: "rules/fitting.smk"
include: "rules/training.smk"
include: "rules/leaderboard.smk"
include: "rules/advising.smk"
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
