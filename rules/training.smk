# In: the priors that `train` names. `leaderboard` and `prior_ablation` use these rules too.
# Out: models/<study>/<prior>/<seed>/, and tables/train_results.csv with its companions.


localrules:
    compare_models,


rule train:
    """Train the same small model on each prior, and score it on real tasks."""
    input:
        REPORT,


# Collect the fixed real tasks.
use rule job as build_real_tasks with:
    input:
        unpack(inputs_of("build_real_tasks")),
    output:
        tasks="<results>/models/tasks/{suite}.parquet",
    log:
        "<results>/logs/build_real_tasks/{suite}.log",


# Score a linear model and a random forest on a share of them.
use rule job as score_for_scale with:
    input:
        unpack(inputs_of("score_for_scale")),
    output:
        scores="<results>/models/tasks/{suite}/{part}-scale-{shard}.parquet",
    log:
        "<results>/logs/score_for_scale/{suite}-{part}-{shard}.log",


# Draw a share of one model's training tables.
use rule job as draw_for_model with:
    input:
        unpack(inputs_of("draw_for_model")),
    output:
        shard="<results>/models/{study}/{prior}/{seed}/tables-{shard}.parquet",
        cost="<results>/models/{study}/{prior}/{seed}/cost-{shard}.json",
    log:
        "<results>/logs/draw_for_model/{study}/{prior}/{seed}-{shard}.log",


# Train one model. After a kill, it goes on from its last saved step.
use rule job as train_on_prior with:
    input:
        unpack(inputs_of("train_on_prior")),
    output:
        model="<results>/models/{study}/{prior}/{seed}/model.pt",
        summary="<results>/models/{study}/{prior}/{seed}/training.json",
    log:
        "<results>/logs/train_on_prior/{study}/{prior}/{seed}.log",


# Score one model on each task.
use rule job as score_on_tasks with:
    input:
        unpack(inputs_of("score_on_tasks")),
    output:
        scores="<results>/models/{study}/{prior}/{seed}/scores.parquet",
    log:
        "<results>/logs/score_on_tasks/{study}/{prior}/{seed}.log",


# Find the tasks that a prior has seen.
use rule job as find_seen_tasks with:
    input:
        unpack(inputs_of("find_seen_tasks")),
    output:
        seen="<results>/models/{study}/{prior}/seen.parquet",
    log:
        "<results>/logs/find_seen_tasks/{study}/{prior}.log",


# Give each prior its score, and each pair its difference.
use rule job as compare_models with:
    input:
        unpack(inputs_of("compare_models")),
    output:
        **tables("results", "differences", "kinds", "baselines", prefix="{study}_"),
        **tables("scores", "left_out", "costs", prefix="{study}_"),
    log:
        "<results>/logs/compare_models/{study}.log",
    wildcard_constraints:
        study="train|leaderboard",
