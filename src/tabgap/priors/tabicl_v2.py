"""The prior that TabICL v2 was trained on."""

from functools import partial

from tabgap.priors.prior import Prior, Sampler
from tabgap.priors.tabicl_params import V2Params


class TabiclV2(Prior):
    """TabICL v2's random graphs, drawn by the `tabicl` package."""

    packages = ("tabicl", "torch", "scikit-learn")

    params: V2Params = V2Params()
    """The prior's parameters."""

    def sampler(self) -> Sampler:
        from tabgap.priors.tabicl_engine import draw_v2

        return partial(draw_v2, self.params)
