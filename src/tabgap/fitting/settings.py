"""The settings of the `fit_prior` and `prior_ablation` targets."""

from tabgap.settings import StageSettings


class FitSettings(StageSettings):
    pass


class AblationSettings(StageSettings):
    pass
