"""The prior that TabICL v1 was trained on."""

from functools import partial

from tabgap.priors.prior import Prior, Sampler, Sharing
from tabgap.priors.tabicl_params import V1Params
from tabgap.priors.tabicl_sharing import V1Sharing


class TabiclV1(Prior):
    """TabICL v1's mix of MLP and tree causal models, drawn by the `tabicl` package."""

    packages = ("tabicl", "torch", "xgboost", "scikit-learn")

    params: V1Params = V1Params()
    """The prior's parameters."""

    def sampler(self) -> Sampler:
        from tabgap.priors.tabicl_engine import draw_v1

        return partial(draw_v1, self.params)

    def sharing(self) -> Sharing:
        return V1Sharing(self)
