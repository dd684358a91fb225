"""How a small TabICL is pre-trained, and how any TabICL is run."""

from typing import Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from tabgap.settings import Settings, invalid
from tabgap.tables.table import MAX_ROWS

HEAD_WIDTH = 16
Normalisation = Literal["none", "power", "quantile", "quantile_rtdl", "robust"]


class TrainingTables(Settings):
    """The tables that are drawn from the prior. These shapes replace the prior's own."""

    count: int = Field(default=2000, ge=10)
    """How many. Each is used again with other rows, column order, signs and labels."""
    rows: int = Field(default=256, ge=16, le=MAX_ROWS)
    """Rows of each."""
    max_features: int = Field(default=24, ge=2, le=500)
    """Each has from 2 to this many feature columns, log-uniformly."""


class TrainingSettings(Settings):
    """The size and budget of a small TabICL. The defaults take a few minutes on one core."""

    tables: TrainingTables = TrainingTables()
    """What it is trained on."""
    steps: PositiveInt = 3000
    """Steps of the optimiser."""
    batch_tables: PositiveInt = 8
    """Tables in a step."""
    batch_rows: int = Field(default=128, ge=16)
    """Rows that a step takes from each table, at most."""
    learning_rate: PositiveFloat = 0.005
    """The highest learning rate."""
    embed_dim: PositiveInt = 32
    """The width of a cell's embedding, a multiple of 16. The released models have 128."""
    blocks: tuple[PositiveInt, PositiveInt, PositiveInt] = (1, 1, 2)
    """Blocks of the column embedder, the row interactor and the in-context learner."""

    @model_validator(mode="after")
    def _whole_heads(self) -> Self:
        if self.embed_dim % HEAD_WIDTH:
            raise invalid("embed_dim", f"must be a multiple of {HEAD_WIDTH}")
        return self


class InferenceSettings(Settings):
    """Arguments of `TabICLClassifier`."""

    n_estimators: PositiveInt | None = None
    """Members of TabICL's ensemble. By default tabicl's 8, or 4 for a small model."""
    norm_methods: list[Normalisation] | None = Field(default=None, min_length=1)
    """The members' normalisations. By default none and power, or none for a small model."""
    device: str | None = Field(default=None, pattern=r"^(cpu|mps|(cuda|xpu)(:\d+)?)$")
    """A torch device, such as cpu or cuda:1. By default, a GPU if there is one."""
