# In: the priors that `leaderboard` names, and their models from training.smk.
# Out: tables/leaderboard.csv, with each prior's score, gaps, learnable share and cost.


localrules:
    join_leaderboard,


rule leaderboard:
    """Put each prior's score beside its gap to real tables."""
    input:
        REPORT,


# Measure one prior's gap to the real corpus.
use rule job as measure_prior with:
    input:
        unpack(inputs_of("measure_prior")),
    output:
        gaps="<results>/leaderboard/{prior}/gaps.parquet",
    log:
        "<results>/logs/measure_prior/{prior}.log",


# Measure how far each task lies from one prior's training tables.
use rule job as locate_real_tasks with:
    input:
        unpack(inputs_of("locate_real_tasks")),
    output:
        distances="<results>/leaderboard/{prior}/distances.parquet",
    log:
        "<results>/logs/locate_real_tasks/{prior}.log",


# Join them, and test within tasks whether the nearer prior does better.
use rule job as join_leaderboard with:
    input:
        unpack(inputs_of("join_leaderboard")),
    output:
        **tables("leaderboard", "leaderboard_by_task", "leaderboard_coverage"),
    log:
        "<results>/logs/join_leaderboard.log",
