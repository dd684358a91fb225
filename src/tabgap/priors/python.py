"""A user's own prior: a function that draws a table, or an iterable of batches."""

import inspect
import traceback
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from tabgap import fingerprint
from tabgap.errors import TabgapError, UnusableTable, suggest
from tabgap.priors.function import UserFunction
from tabgap.priors.prior import Prior, Sampler, as_frame
from tabgap.priors.saved import unbatch
from tabgap.seeds import rng_for, seed_globals
from tabgap.tables.source import Entry, Request

_OWN_COLUMNS = (3, 101)  # TabICL's range, with the target


class PythonPrior(Prior):
    """Your own generator."""

    function: str = Field(pattern=r"^.+:[\w.]+$")
    """`module:name` or `file.py:name` of `sample(rng, rows, columns, **params)`, of an iterable
    of batches, or of a class or function that makes such an iterable from `params`."""
    params: dict[str, Any] = Field({})
    """Keyword arguments of the function."""
    depends_on: list[Path] = Field([])
    """Other files or folders that it reads. A change to one draws the tables again."""
    shards: int = Field(2, ge=1, le=9999)
    """How many jobs draw the pool. The tables do not depend on it."""

    def check(self) -> None:
        keywords = UserFunction.locate(self.function).keywords()
        for name in self.params if keywords is not None else ():
            if name not in (keywords or ()):
                known = [each for each in keywords or () if each not in ("rng", "rows", "columns")]
                raise TabgapError(f"params.{name}: unknown parameter; {suggest(name, known)}")
        if missing := [path for path in self.depends_on if not path.exists()]:
            raise TabgapError(f"depends_on: {missing[0]} does not exist")

    def files(self) -> list[Path]:
        found = chain.from_iterable([path, *path.rglob("*")] for path in self.depends_on)
        return [path for path in found if path.is_file() and "__pycache__" not in path.parts]

    def fingerprint(self) -> str:
        own_code = UserFunction.locate(self.function).fingerprint()
        return fingerprint.of_values(super().fingerprint(), own_code)

    def takes_shapes(self) -> bool:
        loaded = self._load()
        if isinstance(loaded, Iterable | type) or inspect.isgeneratorfunction(loaded):
            return False
        if not callable(loaded):
            raise TabgapError(f"{self.function} is neither a function nor an iterable of batches")
        arguments = inspect.signature(loaded).parameters.values()
        # A function that makes an iterable needs nothing beyond `params`.
        return any(
            each.name in ("rng", "rows", "columns")
            or (each.default is each.empty and each.name not in self.params)
            for each in arguments
            if each.kind != each.VAR_KEYWORD
        )

    def sampler(self) -> Sampler:
        if not self.takes_shapes():
            raise TabgapError(
                f"{self.function} yields batches, and cannot be given shapes. Leave out "
                "shapes_from, or wrap it in a function sample(rng, rows, columns)."
            )
        function = self._load()
        try:
            inspect.signature(function).bind("rng", "rows", "columns", **self.params)
        except TypeError as error:
            raise TabgapError(
                f"{self.function} is called with (rng, rows, columns, **params): {error}"
            ) from None
        return partial(self._draw, function)

    def entries(self, request: Request) -> list[Entry]:
        if request.shapes or self.takes_shapes():
            return super().entries(request)
        stream = _Stream(self._tables(self._load(), request.corpus))
        return [Entry(f"{slot:06}", partial(stream.table, slot)) for slot in range(request.pool)]

    def _load(self) -> Any:
        function = UserFunction.locate(self.function)
        try:
            return function.load()
        except TabgapError:
            raise
        except Exception as error:
            raise TabgapError(
                f"cannot import {self.function}:\n{traceback.format_exc()}"
            ) from error

    def _draw(
        self, function: Any, rng: np.random.Generator, rows: int, columns: int | None
    ) -> pd.DataFrame:
        columns = columns or int(rng.integers(*_OWN_COLUMNS, endpoint=True))
        drawn = function(rng, rows, columns, **self.params)
        if isinstance(drawn, pd.DataFrame):
            return drawn
        if isinstance(drawn, tuple) and len(drawn) == 2:
            if len(drawn[0]) != len(drawn[1]):
                raise TabgapError(f"{self.function} returned X and y of different lengths")
            if isinstance(drawn[0], pd.DataFrame):
                target = pd.Series(np.ravel(drawn[1]), drawn[0].index, name="target")
                return pd.concat([drawn[0], target], axis="columns")
            return as_frame(*map(np.asarray, drawn))
        if np.ndim(drawn) == 2:
            return pd.DataFrame(np.asarray(drawn))
        raise TabgapError(
            f"{self.function} returned {type(drawn).__name__}, and not a DataFrame, a 2-D array "
            "or (X, y)"
        )

    def _tables(self, loaded: Any, corpus: str) -> Iterator[pd.DataFrame]:
        seed_globals(rng_for("stream", corpus, self.seed))
        is_made = isinstance(loaded, Iterable)
        if is_made and self.params:
            raise TabgapError(f"{self.function} is already made, and takes no params")
        for batch in loaded if is_made else loaded(**self.params):
            yield from unbatch(batch)


class _Stream:
    """The tables of an iterator by position, for a reader that only moves forward."""

    def __init__(self, tables: Iterator[pd.DataFrame]) -> None:
        self._numbered = enumerate(tables)

    def table(self, position: int) -> pd.DataFrame:
        for number, table in self._numbered:
            if number == position:
                return table
        raise UnusableTable("the generator had ended")
