# In: the base prior and the real corpora that `fit_prior` names.
# Out: fitted/<corpus>/split-<seed>/prior.json, tables/fitted_prior.csv and tables/prior_ablation.csv.


localrules:
    reduce_fitted,
    reduce_ablation,


rule fit_prior:
    """Fit a prior to each real corpus, and measure how much of the gap it closes."""
    input:
        REPORT,


# Split a corpus by source, and fit a prior without opening the test part.
use rule job as learn_prior with:
    input:
        corpus=planned(*CORPUS),
    output:
        prior="<results>/fitted/{against}/split-{seed}/prior.json",
        parts="<results>/fitted/{against}/split-{seed}/parts.parquet",
        choices="<results>/fitted/{against}/split-{seed}/choices.json",
    log:
        "<results>/logs/learn_prior/{against}/{seed}.log",


# Set the base prior, the fitted prior and the fitted tables against one test part.
use rule job as score_fitted with:
    input:
        corpus=planned(*CORPUS),
        learnt=planned("learn_prior"),
        drawn=planned(*CORPUS),
    output:
        result="<results>/fitted/{against}/split-{seed}/result.json",
        gaps="<results>/fitted/{against}/split-{seed}/gaps.json",
    log:
        "<results>/logs/score_fitted/{against}/{seed}.log",


# Average the splits.
use rule job as reduce_fitted with:
    input:
        gaps=planned("score_fitted.gaps"),
        notes=planned("score_fitted.result"),
    output:
        **tables("fitted_prior", "fitted_by_split", "fitted_learnability", "fitted_differences"),
        **tables("fitted_parts", "fitted_choices", "fitted_left_out"),
    log:
        "<results>/logs/reduce_fitted.log",


rule prior_ablation:
    """Train the same small TabICL on each prior, and test whether a closer one does better."""
    input:
        REPORT,


# Collect the tasks, and leave out those whose table the fit saw.
use rule job as gather_unseen_tasks with:
    input:
        corpus=planned(*CORPUS),
        parts=planned("learn_prior.parts"),
        benchmarks=planned("build_tasks.tasks"),
    output:
        tasks=directory("<results>/ablation/tasks"),
    log:
        "<results>/logs/gather_unseen_tasks.log",


# Measure the gap of one seed's training tables. training.smk trains and scores the models.
use rule job as measure_ablation with:
    input:
        shards=planned("draw_for_model.shard"),
        corpus=planned(*CORPUS),
        parts=planned("learn_prior.parts"),
    output:
        gaps="<results>/ablation/gaps/{seed}.json",
    log:
        "<results>/logs/measure_ablation/{seed}.log",


# Put each prior's gap beside its models' mean AUC.
use rule job as reduce_ablation with:
    input:
        results=planned("compare_models.results"),
        differences=planned("compare_models.differences"),
        gaps=planned("measure_ablation.gaps"),
    output:
        **tables("prior_ablation"),
    log:
        "<results>/logs/reduce_ablation.log",
