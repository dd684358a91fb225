"""Pre-train TabICL's own architecture, scaled down."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from tabgap import stored
from tabgap.tasks.task import Problem
from tabgap.training.loop import fit
from tabgap.training.network import logits, new_network, save_checkpoint, small_architecture
from tabgap.training.settings import TrainingSettings


def train(
    shards: Sequence[stored.AnyPath],
    settings: TrainingSettings,
    seed: int,
    path: stored.AnyPath,
    problem: Problem = "classification",
    scratch: stored.AnyPath | None = None,
    device: str | None = None,
) -> dict[str, Any]:
    """As `train_model`, but for a small TabICL, which is saved as tabicl saves a checkpoint."""
    architecture = small_architecture(settings)
    build = partial(new_network, architecture)
    network, summary = fit(build, logits, shards, settings, seed, problem, scratch, device)
    save_checkpoint(network, architecture, path)
    return summary
