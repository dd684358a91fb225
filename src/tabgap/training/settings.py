"""How small models are pre-trained, the budgets for comparing priors, and how TabICL is run."""

from typing import Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from tabgap.settings import Settings, invalid
from tabgap.tables.table import MAX_ROWS

HEAD_WIDTH = 16
"""Of the small TabICL."""
MODEL_HEAD_WIDTH = 8
"""Of the model that priors are compared with."""
Normalisation = Literal["none", "power", "quantile", "quantile_rtdl", "robust"]


class TrainingTables(Settings):
    """The tables that are drawn from the prior. These shapes replace the prior's own."""

    count: int = Field(default=2000, ge=10)
    """How many. Each is used again with other rows, column order, signs and labels."""
    rows: int = Field(default=256, ge=16, le=MAX_ROWS)
    """Rows of each."""
    max_features: int = Field(default=24, ge=2, le=500)
    """Each has from 2 to this many feature columns, log-uniformly."""


class LoopSettings(Settings):
    """What the training loop needs to know, whatever the network."""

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


class TrainingSettings(LoopSettings):
    """The size and budget of a small TabICL. The defaults take a few minutes on one core."""

    embed_dim: PositiveInt = 32
    """The width of a cell's embedding, a multiple of 16. The released models have 128."""
    blocks: tuple[PositiveInt, PositiveInt, PositiveInt] = (1, 1, 2)
    """Blocks of the column embedder, the row interactor and the in-context learner."""

    @model_validator(mode="after")
    def _whole_heads(self) -> Self:
        if self.embed_dim % HEAD_WIDTH:
            raise invalid("embed_dim", f"must be a multiple of {HEAD_WIDTH}")
        return self


class ModelTables(TrainingTables):
    count: int = Field(default=400, ge=10)
    """How many. Each is used again with other rows, column order, signs and labels."""


class ModelSettings(LoopSettings):
    """The size and budget of each model that a prior is scored by."""

    tables: ModelTables = ModelTables()
    """What each seed draws for itself, and trains on."""
    steps: PositiveInt = 800
    """Steps of the optimiser."""
    batch_tables: PositiveInt = 4
    """Tables in a step."""
    batch_rows: int = Field(default=256, ge=16)
    """Rows that a step takes from each table, at most."""
    learning_rate: PositiveFloat = 0.008
    """The highest learning rate."""
    width: PositiveInt = Field(default=16, multiple_of=MODEL_HEAD_WIDTH)
    """The width of a cell's embedding, a multiple of 8."""
    blocks: PositiveInt = 4
    """How many times the labels pass along the columns and between the rows."""


class Budget(Settings):
    """What is spent on each prior."""

    seeds: int = Field(default=4, ge=2)
    """How many models are trained. Seeds 0, 1, ... each have their own tables."""
    model: ModelSettings = ModelSettings()
    """The size and budget of each."""


BUDGETS = {
    "quick": Budget(
        seeds=3, model=ModelSettings(tables=ModelTables(count=100), steps=300, batch_rows=192)
    ),
    "default": Budget(),
    "large": Budget(
        seeds=5,
        model=ModelSettings(
            tables=ModelTables(count=10_000, rows=512, max_features=64),
            steps=10_000,
            batch_tables=32,
            batch_rows=512,
            learning_rate=0.003,
            width=32,
            blocks=8,
        ),
    ),
}


class InferenceSettings(Settings):
    """Arguments of `TabICLClassifier`."""

    n_estimators: PositiveInt | None = None
    """Members of TabICL's ensemble. By default tabicl's 8, or 4 for a small model."""
    norm_methods: list[Normalisation] | None = Field(default=None, min_length=1)
    """The members' normalisations. By default none and power, or none for a small model."""
    device: str | None = Field(default=None, pattern=r"^(cpu|mps|(cuda|xpu)(:\d+)?)$")
    """A torch device, such as cpu or cuda:1. By default, a GPU if there is one."""
