# In: the base prior and the real corpora that `fit_prior` names.
# Out: fitted/<corpus>/split-<seed>/prior.json, and tables/fitted_prior.csv with its companions.


localrules:
    reduce_fitted,


rule fit_prior:
    """Fit a prior to each real corpus, and measure how much of the gap it closes."""
    input:
        REPORT,


# Split a corpus by source, and fit a prior without opening the test part.
use rule job as learn_prior with:
    input:
        unpack(inputs_of("learn_prior")),
    output:
        prior="<results>/fitted/{against}/split-{seed}/prior.json",
        parts="<results>/fitted/{against}/split-{seed}/parts.parquet",
        choices="<results>/fitted/{against}/split-{seed}/choices.json",
    log:
        "<results>/logs/learn_prior/{against}/{seed}.log",


# Set the base prior, the fitted prior and the fitted tables against one test part.
use rule job as score_fitted with:
    input:
        unpack(inputs_of("score_fitted")),
    output:
        result="<results>/fitted/{against}/split-{seed}/result.json",
        gaps="<results>/fitted/{against}/split-{seed}/gaps.json",
    log:
        "<results>/logs/score_fitted/{against}/{seed}.log",


# Average the splits.
use rule job as reduce_fitted with:
    input:
        unpack(inputs_of("reduce_fitted")),
    output:
        **tables("fitted_prior", "fitted_by_split", "fitted_learnability", "fitted_differences"),
        **tables("fitted_parts", "fitted_choices", "fitted_left_out"),
    log:
        "<results>/logs/reduce_fitted.log",
