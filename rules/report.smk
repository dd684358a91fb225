# In: the tables of each target that was asked for, or that ran before and still holds.
# Out: figures/<stage>/ and report.html.


localrules:
    build_section,
    build_report,


# Draw one stage's figures, and put its results into words.
use rule job as build_section with:
    input:
        inputs=planned(
            "reduce_comparisons",
            "reduce_by_table",
            "diagnose",
            "featurize",
            "open_missed",
            "reduce_ranking",
            "rank_grid",
            "reduce_grid",
            "reduce_trials",
            "rank_optimisers",
            "rank_models",
            "measure_distances",
            "correlate",
            "reduce_fitted",
            "reduce_ablation",
            "compare_models",
            "sum_up_advice",
            "pick_winner",
            "join_leaderboard",
            "confirm_recipe",
            "pretrain_small_model",
        ),
    output:
        section="<results>/sections/{stage}.json",
        figures=report(
            directory("<results>/figures/{stage}"),
            patterns=["{name}.png"],
            caption="../workflow/captions/figure.rst",
            category="{stage}",
            labels={"figure": "{name}"},
        ),
    log:
        "<results>/logs/build_section/{stage}.log",
    wildcard_constraints:
        stage=r"\w+",
    params:
        figures=lambda wildcards, output: Path(str(output.figures)),  # for the captions


# Join the sections into one self-contained page.
use rule job as build_report with:
    input:
        sections=planned("build_section.section"),
        census=planned("count_corpora"),
    output:
        page=report(REPORT, caption="../workflow/captions/page.rst", category="report"),
    log:
        "<results>/logs/build_report.log",
