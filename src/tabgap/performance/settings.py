"""The settings of the `performance` target."""

from tabgap.settings import StageSettings


class PerformanceSettings(StageSettings):
    pass
