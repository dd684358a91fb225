# In: the corpora that `pairs` and `ranking` name. B is `_self` or `_by_source` for a yardstick of A.
# Out: comparisons/<a>/<b>/, tables/auc.csv and coverage.csv, and tables/ranking.csv.


localrules:
    reduce_comparisons,
    reduce_by_table,
    reduce_ranking,


rule ranking:
    """Rank several priors against each real corpus, and write the report."""
    input:
        REPORT,


# Find the tables of A that are copies or exports of tables of B.
use rule job as find_kin with:
    input:
        a=planned(*CORPUS),
        b=planned(*CORPUS),
    output:
        kin="<results>/comparisons/{a}/{b}/kin.parquet",
    log:
        "<results>/logs/find_kin/{a}/{b}.log",


# Draw one seed's sample (or take `all` tables), match its rows, and compute a share of its features.
use rule job as featurize with:
    input:
        pair=planned(*CORPUS, "find_kin.kin"),
    output:
        features="<results>/comparisons/{a}/{b}/{draw}/{batch}-{shard}.parquet",
    log:
        "<results>/logs/featurize/{a}/{b}/{draw}-{batch}-{shard}.log",
    wildcard_constraints:
        draw=r"\d+|all",


# Discriminate and measure coverage, for one pair, feature set and seed.
use rule job as compare with:
    input:
        features=planned("featurize.features"),
    output:
        result="<results>/comparisons/{a}/{b}/{seed}/{feature_set}.json",
    log:
        "<results>/logs/compare/{a}/{b}/{seed}-{feature_set}.log",


# Average the seeds into tables with their spread.
use rule job as reduce_comparisons with:
    input:
        results=planned("compare.result"),
    output:
        **tables("auc", "coverage", "importances", "ablation", "coverage_curves", "not_compared"),
    log:
        "<results>/logs/reduce_comparisons.log",


# Measure how far every table of B lies from A.
use rule job as locate_tables with:
    input:
        features=planned("featurize.features"),
    output:
        located="<results>/comparisons/{a}/{b}/all/by_table.parquet",
    log:
        "<results>/logs/locate_tables/{a}/{b}.log",


# Join the pairs' distances, and list the tables that their corpora share or copy.
use rule job as reduce_by_table with:
    input:
        pairs=planned(*CORPUS, "find_kin.kin"),
        located=planned("locate_tables.located"),
    output:
        **tables("by_table", "in_both", "related"),
    log:
        "<results>/logs/reduce_by_table.log",


# Say in sentences how the corpora of each pair differ.
use rule job as diagnose with:
    input:
        features=planned("featurize.features"),
    output:
        **tables("diagnosis", "learnable"),
    log:
        "<results>/logs/diagnose.log",


# Fetch the first rows of the tables of B that are missed worst, and of their nearest in A.
use rule job as open_missed with:
    input:
        a=planned(*CORPUS),
        b=planned(*CORPUS),
        located=planned("locate_tables.located"),
    output:
        missed="<results>/comparisons/{a}/{b}/all/missed.json",
    log:
        "<results>/logs/open_missed/{a}/{b}.log",


# Compare every prior with one seed's sample of a real corpus.
use rule job as score_priors with:
    input:
        pairs=planned(*CORPUS, "find_kin.kin"),
        real=planned(*CORPUS),
    output:
        result="<results>/ranking/{b}/{seed}.json",
        traits="<results>/ranking/{b}/{seed}-traits.json",
    log:
        "<results>/logs/score_priors/{b}/{seed}.log",


# Average the seeds, and take each pair of priors' differences.
use rule job as reduce_ranking with:
    input:
        results=planned("score_priors.result"),
        traits=planned("score_priors.traits"),
        yardsticks=planned("compare.result"),
    output:
        **tables("ranking", "differences", "not_ranked", "changes"),
        **tables("ranking_diagnosis", "ranking_yardsticks"),
    log:
        "<results>/logs/reduce_ranking.log",
