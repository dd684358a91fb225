"""The settings of the searches."""

from tabgap.settings import StageSettings


class GridSettings(StageSettings):
    pass


class OptimizeSettings(StageSettings):
    pass
