# The paths and inputs that grid.smk and optimize.smk share.

from tabgap.search.space import check_axes


def searched_prior(axes, key):
    """The prior that `grid` names, once it is known to take every point of the axes."""
    with checking_config():
        check_axes(CORPORA[CONFIG.grid.prior], axes, CONFIG.grid.resolution, key)
    return CORPORA[CONFIG.grid.prior].plain()


def validation(seen, search, candidate):
    return f"{RESULTS}/validation/{seen}/{search}-{candidate}.json"


def candidates_of(search):
    return {} if search == "none" else {"candidates": f"{RESULTS}/{search}/candidates.json"}
