"""Draw each distinct table of a grid once, and note which settings use it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tabgap import stored
from tabgap.parallel import Failure, attempt_each
from tabgap.priors.prior import Prior, Sharing
from tabgap.search.slots import Slot
from tabgap.search.space import Axis, as_changes, enumerate_grid
from tabgap.seeds import rng_for
from tabgap.tables.shards import Record, write_shard
from tabgap.tables.table import Table

FAILED = "failed"
"""The `source` of a record whose draw raised or hung, unlike one that the prior declined."""


def plan_grid(
    prior: Prior, axes: Mapping[str, Axis], resolution: int
) -> tuple[list[dict[str, Any]], np.ndarray]:
    """The distinct effective settings, and which of them each configuration has."""
    sharing = prior.sharing()
    numbers: dict[tuple, int] = {}
    uses = [
        numbers.setdefault(tuple(sharing.effective(changes).items()), len(numbers))
        for changes in as_changes(enumerate_grid(axes, resolution), axes, resolution)
    ]
    return [dict(items) for items in numbers], np.array(uses, dtype=np.int32)


def as_slot_table(frame: pd.DataFrame, rows: int) -> Table | str:
    """The table at its real partner's length, or why it cannot be scored."""
    table = Table.from_frame(frame, has_target=True)
    if table.rows < rows:
        return "fewer rows than it was asked for"
    table = table.with_rows(rows, rng_for("slot rows"))
    return table if table.columns >= 2 else "fewer than 2 columns"


def draw_group(sharing: Sharing, slot: Slot, group: Any, variants: Sequence) -> list[Table | str]:
    drawn = sharing.draw(group, variants, slot.shape, slot.seed)
    frames = {id(each): each for each in drawn if not isinstance(each, str)}
    tables = {key: as_slot_table(frame, slot.shape[0]) for key, frame in frames.items()}
    return [each if isinstance(each, str) else tables[id(each)] for each in drawn]


def draw_shard(
    prior: Prior,
    settings: Sequence[dict[str, Any]],
    slots: Sequence[Slot],
    paths: tuple[stored.AnyPath, stored.AnyPath],
    workers: int,
    timeout: float,
) -> None:
    """Write the tables, with ids "<slot>/<number>", and the look-up: settings × slots."""
    sharing = prior.sharing()
    sharing.load()
    units, recipe_of = [], {}
    for slot in slots:
        numbers: dict[tuple, int] = {}
        recipes = sharing.recipes(settings, slot.seed)
        recipe_of[slot] = np.array([numbers.setdefault(each, len(numbers)) for each in recipes])
        groups: dict[Any, dict[Any, int]] = {}
        for (group, variant), number in numbers.items():
            groups.setdefault(group, {})[variant] = number
        units += [(slot, group, variants) for group, variants in groups.items()]
    table_of = {slot: np.empty(recipe_of[slot].max() + 1, dtype=np.int32) for slot in slots}

    def records() -> Iterator[Record]:
        known: dict[Slot, dict[str, int]] = {slot: {} for slot in slots}
        outcomes = attempt_each(
            lambda unit: draw_group(sharing, unit[0], unit[1], list(unit[2])),
            units,
            workers,
            timeout,
        )
        for (slot, _, variants), outcome in zip(units, outcomes, strict=True):
            drawn = [outcome] * len(variants) if isinstance(outcome, Failure) else outcome
            for recipe, each in zip(variants.values(), drawn, strict=True):
                key = each.digest if isinstance(each, Table) else str(each)
                if key not in known[slot]:
                    known[slot][key] = len(known[slot])
                    yield _as_record(f"{slot.position}/{known[slot][key]}", each)
                table_of[slot][recipe] = known[slot][key]

    write_shard(records(), paths[0])
    lookup = {str(slot.position): table_of[slot][recipe_of[slot]] for slot in slots}
    stored.write_frame(pd.DataFrame({"setting": range(len(settings))} | lookup), paths[1])


def _as_record(id: str, drawn: Table | str | Failure) -> Record:
    if isinstance(drawn, Failure):
        print(drawn.traceback or drawn.reason)  # for the job's log
        return Record(id, None, source=FAILED, reason=drawn.reason)
    return Record(id, None, reason=drawn) if isinstance(drawn, str) else Record(id, drawn)
