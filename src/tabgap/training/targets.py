"""The settings of the `train`, `leaderboard` and `improve_prior` targets."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, model_validator

from tabgap.errors import suggest
from tabgap.settings import Distinct, StageSettings, invalid
from tabgap.tables.source import BUILT_IN_PRIORS
from tabgap.tasks.task import Problem
from tabgap.training.settings import BUDGETS, Budget

Names = Annotated[list[str], Distinct]


def _named_budget(given: Any) -> Any:
    if isinstance(given, str) and given not in BUDGETS:
        raise ValueError(f"unknown budget {given!r}; {suggest(given, BUDGETS)}")
    return BUDGETS[given] if isinstance(given, str) else given


def _of_config(key: str, names: list[str]) -> dict[str, str]:
    return {f"{key}.{at}": name for at, name in enumerate(names) if name not in BUILT_IN_PRIORS}


class Training(StageSettings):
    """What the targets that train models share."""

    budget: Annotated[Budget, BeforeValidator(_named_budget)] = Budget()
    """`quick`, `default`, `large`, or keys that change the default."""
    seeds: int | None = Field(None, ge=2, le=1000)
    """How many models a prior, in the place of the budget's number."""
    problem: Problem = "classification"
    """Or `regression`, which is scored by R²."""
    tasks: int | None = Field(None, ge=10)
    """For a smoke test: use only so many real tasks, of both parts together."""

    @property
    def seed_list(self) -> list[int]:
        return list(range(self.seeds or self.budget.seeds))


class TrainSettings(Training):
    """Which prior trains the better model?"""

    priors: Names = Field(["tabicl_v2", "forest"], min_length=1)
    """Built-in priors, or corpora of the config."""
    part: Literal["tuning", "final"] = "tuning"
    """Which real tasks. Keep `final` for a prior that you will not change again."""

    def corpora_named(self) -> dict[str, str]:
        return _of_config("priors", self.priors)


class LeaderboardSettings(TrainSettings):
    """Each prior's score, beside its gap to real tables, its learnable share and its cost."""

    priors: Names = Field(
        [
            "tabgap_v1",
            "tabicl_v1",
            "tabicl_v1_mlp",
            "tabicl_v1_tree",
            "tabicl_v2",
            "tabicl_v2_unfiltered",
            "forest",
            "real_targets",
        ],
        min_length=1,
    )
    """Built-in priors, or corpora of the config."""
    part: Literal["tuning", "final"] = "final"
    """Which real tasks. Use `tuning` if you will choose or change a prior by the result."""
    fitted: Names = ["tabicl_v1", "tabicl_v2"]  # noqa: RUF012 (pydantic copies it)
    """Priors that get a second row, `fitted_<name>`, with the columns of `fit_to`. A fitted
    prior has classes, so `regression` has no such rows."""
    fit_to: str = "rdatasets_spare"
    """The real corpus whose columns those rows get."""
    against: str | None = None
    """The real corpus of the gaps. By default, the tables of `rdatasets` in the same `part`."""
    tables: int = Field(300, ge=20)
    """Tables a side in each gap, at most."""

    @property
    def fitted_rows(self) -> dict[str, str]:
        """The base prior of each fitted row, by the row's name."""
        return {f"fitted_{name}": name for name in self.fitted if self.problem == "classification"}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if taken := self.fitted_rows.keys() & set(self.priors):
            raise invalid("priors", f"{min(taken)!r} is the name of a row of `fitted`; rename it")
        return self

    def corpora_named(self) -> dict[str, str]:
        real = {"fit_to": self.fit_to} | ({"against": self.against} if self.against else {})
        return super().corpora_named() | _of_config("fitted", self.fitted) | real


class ImproveSettings(Training):
    """Search for changes to a prior that train a better model, and confirm the best."""

    prior: str = "tabicl_v1"
    """A built-in prior, or a corpus of the config."""
    search: PositiveFloat = 30
    """What the search spends, in models of the budget's full length. Confirming comes on top."""
    parameters: dict[str, list[Any]] | None = None
    """Values to try for the prior's own parameters. By default, each number is tried lower and
    higher, and each switch the other way."""
    mix_with: Names = ["tabgap_v1", "tabicl_v2"]  # noqa: RUF012 (pydantic copies it)
    """The priors that it is mixed with, half and half."""
    columns_of: str | None = "rdatasets_spare"
    """The real corpus whose kinds of column it is given. null leaves that out."""
    reference: str = "tabicl_v2"
    """The prior that it is set beside, by training on each and testing on the other."""

    def corpora_named(self) -> dict[str, str]:
        own = {"prior": self.prior, "reference": self.reference, "columns_of": self.columns_of}
        named = {key: name for key, name in own.items() if name and name not in BUILT_IN_PRIORS}
        return named | _of_config("mix_with", self.mix_with)
