"""The settings that decide a table's features."""

from pydantic import Field

from tabgap.settings import Settings


class FeatureSettings(Settings):
    """The paper's values by default."""

    numeric_ratio: float = Field(0.2, ge=0, le=1)
    """A column of numbers is numeric if κ, its distinct values over its rows, is at least this."""
    table_bins: int = Field(30, ge=2, le=1000)
    """Bins of the curves in `histograms`."""
    column_bins: int = Field(50, ge=2, le=1000)
    """Bins of `col_hists`."""
    correlation_bins: int = Field(50, ge=2, le=1000)
    """Bins of `corr_hists`."""
    strong_correlation: float = Field(0.7, gt=0, lt=1)
    """An |r| above this counts as strong."""
