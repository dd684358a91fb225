# In: the prior that `improve_prior` names.
# Out: improved/recipe.yaml, and tables/improve_steps.csv with its companions.


localrules:
    end_round,


rule improve_prior:
    """Search for changes that make a prior train a better model, and confirm the best."""
    input:
        REPORT,


# Draw one model's tables from one slot's candidate.
use rule job as draw_recipe with:
    input:
        choice=planned("learn_prior.prior", "end_round.chosen"),
        checked_against=planned("prepare_tasks.tasks"),
    output:
        tables=directory("<results>/improving/{round}/{slot}/tables-{seed}"),
        drawing="<results>/improving/{round}/{slot}/drawing-{seed}.json",
    log:
        "<results>/logs/draw_recipe/{round}/{slot}-{seed}.log",


# Train a model on them, and score it.
use rule job as try_recipe with:
    input:
        drawn=planned("draw_recipe.tables"),
        setup=planned("inspect_learner.fingerprint"),
        tasks=planned("prepare_tasks.tasks", "draw_prior_tasks.tasks"),
    output:
        scores="<results>/improving/{round}/{slot}/{seed}.parquet",
        notes="<results>/improving/{round}/{slot}/{seed}.json",
    log:
        "<results>/logs/try_recipe/{round}/{slot}-{seed}.log",


# Choose the candidates that go on.
use rule job as end_round with:
    input:
        trials=planned("draw_recipe.drawing", "try_recipe"),
        before=planned("end_round.chosen"),
        steps=planned("learn_prior.prior"),
    output:
        chosen="<results>/improving/round-{round}.json",
    log:
        "<results>/logs/end_round/{round}.log",
    wildcard_constraints:
        round=r"\d+",


# Draw fresh tables of a prior, for the other prior's models to be tested on.
use rule job as draw_prior_tasks with:
    output:
        tasks=directory("<results>/improving/tasks-{prior}"),
    log:
        "<results>/logs/draw_prior_tasks/{prior}.log",


# Test the winner on tasks and seeds that the search never saw, and write its recipe.
use rule job as confirm_recipe with:
    input:
        steps=planned("learn_prior.prior"),
        rounds=planned("end_round.chosen"),
        ladder=planned("draw_recipe.drawing", "try_recipe"),
        reference=planned("draw_recipe.drawing", "try_recipe"),
        tasks=planned("prepare_tasks.tasks"),
        fit=planned("learn_prior"),
        fitted_to=planned(*CORPUS),
    output:
        **tables("improve_steps", "improve_trials", "improve_cross", "improve_left_out"),
        recipe=directory("<results>/improved"),
        outcome="<results>/improving/outcome.json",
    log:
        "<results>/logs/confirm_recipe.log",
