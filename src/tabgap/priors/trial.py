"""A few draws of a prior, twice over, to see how it behaves."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tabgap.parallel import Failure, attempt_each
from tabgap.priors.prior import Prior, Shape, slot_shapes
from tabgap.seeds import rng_for
from tabgap.tables.source import Entry, Request
from tabgap.tables.table import Table


@dataclass(frozen=True)
class Trial:
    shapes: list[tuple[int, int]]
    misshapen: list[tuple[Shape, Shape]]
    """The shape asked for and the shape drawn, wherever they differ."""
    failures: list[Failure]
    is_seeded: bool
    is_varied: bool
    seconds: float
    """CPU time of a draw."""


def try_prior(prior: Prior, draws: int) -> Trial:
    """At shapes like those of real tables. Stops at the first draw that hangs."""
    rng = rng_for("trial")
    rows, columns = rng.integers(64, 513, draws), np.geomspace(2, 40, draws).round().astype(int)
    shapes = list(zip(rows.tolist(), columns.tolist(), strict=True)) if prior.takes_shapes() else []
    request = Request("trial", draws, shapes)

    first = []
    for outcome in _timed_draws(prior, prior.entries(request)[:draws]):
        first.append(outcome)
        if isinstance(outcome, Failure) and outcome.kind == "hung":
            break
    drawn = {at: each for at, each in enumerate(first) if not isinstance(each, Failure)}
    # Backwards where it can, so that state kept between draws shows too.
    entries, order = prior.entries(request), sorted(drawn, reverse=bool(shapes))
    again = list(_timed_draws(prior, [entries[at] for at in order]))
    asked = slot_shapes(shapes, draws, prior.seed) if shapes else []
    return Trial(
        shapes=[shape for _, shape, _ in drawn.values()],
        misshapen=[
            (asked[at], drawn[at][1]) for at in drawn if asked and asked[at] != drawn[at][1]
        ],
        failures=[each for each in first if isinstance(each, Failure)],
        is_seeded=all(
            not isinstance(each, Failure) and each[0] == drawn[at][0]
            for at, each in zip(order, again, strict=True)
        ),
        is_varied=_is_varied(prior, [digest for digest, _, _ in drawn.values()], shapes),
        seconds=float(np.mean([seconds for _, _, seconds in drawn.values()] or 0)),
    )


def _is_varied(prior: Prior, digests: list[str], shapes: list) -> bool:
    if shapes and digests:  # tables of different shapes would differ whatever the seed
        entries = prior.entries(Request("trial", 3, shapes[len(shapes) // 2 :][:1]))
        outcomes = _timed_draws(prior, entries)
        digests = [each[0] for each in outcomes if not isinstance(each, Failure)]
    return len(set(digests)) == len(digests)


def _timed_draws(prior: Prior, entries: list[Entry]) -> Iterator[Any]:
    return attempt_each(_timed, entries, 1, prior.timeout, prior.prepare)


def _timed(entry: Entry) -> tuple[str, tuple[int, int], float]:
    start = time.process_time()
    frame = entry.load()
    seconds = time.process_time() - start
    if isinstance(frame, Table):
        return frame.digest, (frame.rows, frame.columns), seconds
    table = Table.from_frame(frame)
    return table.digest, (len(frame), table.columns), seconds
