# The paths and inputs of the rules in ablation.smk.

from tabgap.fitting.settings import BASE, FITTED, INDEPENDENT

ABLATION = CONFIG.prior_ablation
ABLATION_FOLDER = f"{RESULTS}/ablation"
ABLATED_FIT = FIT_FOLDER.format(against=FIT.against[0], seed=FIT.splits[0])
# Each row of the table, with the corpus whose prior it draws from or is fitted over.
ABLATED = dict.fromkeys([BASE, FITTED, INDEPENDENT], FIT.base) | {n: n for n in ABLATION.priors}
ABLATION_TABLES = tables(
    "prior_ablation", "ablation_differences", "ablation_scores", "ablation_left_out"
)


def ablation_benchmarks(wildcards):
    for name in set(ABLATION.benchmarks) - set(PERF.benchmarks):
        stop(f"bad config: prior_ablation.benchmarks: performance.benchmarks has no {name!r}")
    return expand(rules.build_tasks.output.tasks, benchmark=ABLATION.benchmarks)


def ablated_file(wildcards):
    return [f"{ABLATED_FIT}/prior.json"] if wildcards.prior in (FITTED, INDEPENDENT) else []


def of_each_prior(file):
    return [f"{ABLATION_FOLDER}/models/{prior}/{{seed}}/{file}" for prior in ABLATED]
