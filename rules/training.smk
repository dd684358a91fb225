# In: the first prior that `fit_prior` fits, its base, and the priors that `prior_ablation` names.
# Out: ablation/, with a small TabICL for each prior and seed, and tables/prior_ablation.csv.


localrules:
    reduce_ablation,


rule prior_ablation:
    """Train the same small TabICL on each prior, and test whether a closer one does better."""
    input:
        REPORT,


# Collect the tasks, and leave out those whose table the fit saw.
use rule job as gather_unseen_tasks with:
    input:
        unpack(inputs_of("gather_unseen_tasks")),
    output:
        tasks="<results>/ablation/tasks.parquet",
    log:
        "<results>/logs/gather_unseen_tasks.log",


# Draw one seed's tables from one prior, and pre-train a small TabICL on them.
use rule job as train_on_prior with:
    input:
        unpack(inputs_of("train_on_prior")),
    output:
        drawn="<results>/ablation/models/{prior}/{seed}/tables.parquet",
        checkpoint="<results>/ablation/models/{prior}/{seed}/small.ckpt",
        summary="<results>/ablation/models/{prior}/{seed}/training.json",
    log:
        "<results>/logs/train_on_prior/{prior}/{seed}.log",


# Score one seed's models on the same splits, and measure the gap of their training tables.
use rule job as score_ablation with:
    input:
        unpack(inputs_of("score_ablation")),
    output:
        scores="<results>/ablation/scores/{seed}.parquet",
        gaps="<results>/ablation/gaps/{seed}.json",
    log:
        "<results>/logs/score_ablation/{seed}.log",


# Put each prior's gap beside its models' mean AUC, with paired differences.
use rule job as reduce_ablation with:
    input:
        unpack(inputs_of("reduce_ablation")),
    output:
        **tables("prior_ablation", "ablation_differences", "ablation_scores", "ablation_left_out"),
    log:
        "<results>/logs/reduce_ablation.log",
