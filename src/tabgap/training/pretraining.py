"""Pre-train TabICL's own architecture, scaled down, on one core."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from tabgap import stored
from tabgap.errors import TabgapError
from tabgap.seeds import rng_for, seed_for
from tabgap.tables.table import Table
from tabgap.tasks.task import standardised
from tabgap.training.network import new_network, new_optimizer, save_checkpoint
from tabgap.training.prior_tables import MAX_CLASSES
from tabgap.training.settings import HEAD_WIDTH, TrainingSettings

_WARM_UP_STEPS = 20
_UNSEEN = -100  # cross_entropy leaves these out


def train(
    tables: Mapping[str, Table],
    reasons: Iterable[str],
    settings: TrainingSettings,
    seed: int,
    path: stored.AnyPath,
) -> dict[str, Any]:
    """Train on the usable draws of `draw_training_tables`, and save a checkpoint as tabicl does.

    Returns the counts of `parameters` and `tables`, the `skipped` draws by reason, and the mean
    `loss` over each tenth of the steps. On one machine, equal arguments give an equal file.
    """
    skipped = Counter(filter(None, reasons))
    if skipped.total() >= len(tables):
        why = "".join(f"; {count}: {reason}" for reason, count in skipped.most_common(3))
        raise TabgapError(f"only {len(tables)} of the prior's draws can be trained on{why}.")
    in_order = [tables[id] for id in sorted(tables)]
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # sums, and so weights, would depend on the thread count
    try:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed_for("weights", seed))
            network = new_network(architecture(settings))
            losses = list(_optimise(network, in_order, settings, rng_for("batches", seed)))
    finally:
        torch.set_num_threads(threads)
    save_checkpoint(network, architecture(settings), path)
    return {
        "parameters": sum(weights.numel() for weights in network.parameters()),
        "tables": len(tables),
        "skipped": dict(skipped),
        "loss": [float(part.mean()) for part in np.array_split(losses, min(10, len(losses)))],
    }


def architecture(settings: TrainingSettings) -> dict[str, Any]:
    heads = settings.embed_dim // HEAD_WIDTH
    return {
        "max_classes": MAX_CLASSES,
        "embed_dim": settings.embed_dim,
        **dict(
            zip(
                ("col_num_blocks", "row_num_blocks", "icl_num_blocks"), settings.blocks, strict=True
            )
        ),
        **dict.fromkeys(("col_nhead", "row_nhead", "icl_nhead"), heads),
        "col_num_inds": 8,
        "row_num_cls": 2,
        "col_target_aware": True,
        # Groups of one, and not none: without groups, tabicl embeds the columns once for its whole
        # ensemble, with the first member's order of classes.
        "col_feature_group": "same",
        "col_feature_group_size": 1,
        "col_ssmax": False,
        "icl_ssmax": False,
    }


def _optimise(
    network: torch.nn.Module,
    tables: Sequence[Table],
    settings: TrainingSettings,
    rng: np.random.Generator,
) -> Iterator[float]:
    """Take the steps, and yield the loss of each."""
    by_width: dict[int, list[Table]] = {}
    for table in tables:
        by_width.setdefault(len(table.cells), []).append(table)
    optimizer = new_optimizer(network, settings.learning_rate)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / _WARM_UP_STEPS, 1, 2 - 2 * step / settings.steps)
    )
    for step in range(settings.steps):
        # One width a batch, so that no work goes on padding.
        alike = by_width[len(tables[int(rng.integers(len(tables)))].cells)]
        batch = [alike[at] for at in rng.integers(len(alike), size=settings.batch_tables)]
        loss = _loss(network, batch, settings.batch_rows, rng)
        if not loss.isfinite():
            raise TabgapError(f"training diverged at step {step}. Lower its learning_rate.")
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        yield loss.item()


def _loss(
    network: torch.nn.Module, batch: list[Table], max_rows: int, rng: np.random.Generator
) -> torch.Tensor:
    rows = min(max_rows, *(table.rows for table in batch))
    known = int(rows * rng.uniform(0.3, 0.8))
    episodes = [_episode(table, rows, known, rng) for table in batch]
    features, labels = (torch.from_numpy(np.array(part)) for part in zip(*episodes, strict=True))
    logits = network(features.float(), labels[:, :known].float())
    # As in prediction, only the classes that the context has can be chosen.
    is_absent = torch.arange(MAX_CLASSES) > labels.amax(dim=1)[:, None, None]
    logits = logits.masked_fill(is_absent, -torch.inf).flatten(0, 1)
    losses = torch.nn.functional.cross_entropy(
        logits, labels[:, known:].flatten(), reduction="none"
    )
    return losses.mean()


def _episode(
    table: Table, rows: int, known: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Random rows of a table, in a new column order, with new signs and class labels."""
    cells = table.cells[:, rng.permutation(table.rows)[:rows]]
    features = standardised(rng.permutation(cells[:-1]).T, known)
    labels = np.full(rows, _UNSEEN)
    for label, value in enumerate(rng.permutation(np.unique(cells[-1, :known]))):
        labels[cells[-1] == value] = label
    return features * rng.choice([-1, 1], len(cells) - 1), labels
