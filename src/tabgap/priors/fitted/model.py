"""What a fit learns, and its file: plain JSON, with averages over many columns and nothing else."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, PlainValidator, model_validator

from tabgap import stored
from tabgap.errors import TabgapError
from tabgap.settings import explained

Form = Literal["measure", "sequence", "categories", "labels"]
"""Numeric; numeric and evenly spaced; a few levels; a number of levels that grows with the rows."""


def _finite_array(values: Any) -> np.ndarray:
    array = np.asarray(values, dtype=float)
    if not np.isfinite(array).all():
        raise ValueError("holds a value that is not a finite number")
    # Rounded on the way in, so that a model draws the same tables before and after it is saved.
    return array.round(4)


Array = Annotated[np.ndarray, PlainValidator(_finite_array), PlainSerializer(np.ndarray.tolist)]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Kind(_Part):
    """A cluster of descriptions, as a Gaussian: `mean + standard normal draws @ axes`."""

    mean: Array
    axes: Array

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        return self.mean + rng.normal(size=len(self.axes)) @ self.axes


class ColumnKind(Kind):
    form: Form
    traits: Array
    """What the choosers see of this kind. Like kinds have like traits."""


class Chooser(_Part):
    """A one-layer network that picks an option, and knows which ones the table already has."""

    hidden: Array
    options: Array
    repeats: Array

    def choose(self, rng: np.random.Generator, context: np.ndarray, familiar: np.ndarray) -> int:
        hidden = (context @ self.hidden).clip(min=0)
        scores = option_scores(hidden, self.options, self.repeats, familiar)
        return int(np.argmax(scores + rng.gumbel(size=len(scores))))


def option_scores(hidden: Any, options: Any, repeats: Any, familiar: Any) -> Any:
    """Logits, from NumPy arrays or from tensors. Each matrix's last row is its bias.

    `familiar` is measures × options: how much of each option the table has already.
    """
    pull = hidden @ repeats[:-1] + repeats[-1]
    return hidden @ options[:-1] + options[-1] + (pull[..., None, :] @ familiar)[..., 0, :]


class Model(_Part):
    base: dict[str, Any]
    """The base prior's config entry."""
    shapes: Array
    """The share of tables in each band of rows × band of columns."""
    column_kinds: list[ColumnKind]
    likeness: float = Field(ge=0, le=1)
    """The correlation between the descriptions of two columns of one kind in one table."""
    correlation_kinds: list[Kind]
    next_kind: Chooser
    next_missing: Chooser
    correlation: Chooser | None
    """None if the corpus has too few tables with two numeric columns."""

    @model_validator(mode="after")
    def _choosers_fit_the_kinds(self) -> Self:
        pairs = (self.next_kind, self.column_kinds), (self.correlation, self.correlation_kinds)
        if any(each and each.options.shape[-1:] != (len(kinds),) for each, kinds in pairs):
            raise ValueError("its networks do not match its kinds")
        return self

    def save(self, path: stored.AnyPath) -> None:
        stored.write_json(self.model_dump(), path)

    @classmethod
    def load(cls, path: stored.AnyPath) -> Self:
        content = stored.read_json(path)
        try:
            with explained():
                return cls.model_validate(content)
        except TabgapError as error:
            raise TabgapError(f"{path} is not a fitted prior: {error}") from None
