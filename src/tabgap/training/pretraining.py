"""Pre-train TabICL's own architecture, scaled down, on one core or a GPU."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from tabgap import stored
from tabgap.tables.table import Table
from tabgap.training.loop import fit
from tabgap.training.network import logits, new_network, save_checkpoint, small_architecture
from tabgap.training.settings import TrainingSettings


def train(
    tables: Mapping[str, Table],
    reasons: Iterable[str],
    settings: TrainingSettings,
    seed: int,
    path: stored.AnyPath,
    device: str | None = "cpu",
) -> dict[str, Any]:
    """Train on the usable draws of `draw_training_tables`, and save a checkpoint as tabicl does.

    Returns the counts of `parameters` and `tables`, the `skipped` draws by reason, and the mean
    `loss` over each tenth of the steps. On one machine, equal arguments give an equal file.
    """
    architecture = small_architecture(settings)
    build = partial(new_network, architecture)
    network, summary = fit(build, logits, tables, reasons, settings, seed, device=device)
    save_checkpoint(network, architecture, path)
    return summary
