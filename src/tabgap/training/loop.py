"""The training loop that every network shares: Muon, a schedule, and resuming after a kill."""

import hashlib
import inspect
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from torch.nn import functional

from tabgap import progress, stored
from tabgap.content import digests
from tabgap.errors import TabgapError
from tabgap.seeds import seed_for
from tabgap.tasks.task import Problem
from tabgap.training.batches import Batch, Batches
from tabgap.training.prior_tables import read_drawn
from tabgap.training.settings import LoopSettings
from tabgap.training.weights import reading_weights, write_weights

Network = TypeVar("Network", bound=torch.nn.Module)

_WARM_UP_STEPS = 20
_SECONDS_BETWEEN_STATES = 10.0


def choose_device(device: str | None) -> torch.device:
    """The one that is named, or else a CUDA GPU if there is one."""
    return torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))


@contextmanager
def single_threaded() -> Iterator[None]:
    """Sums, and so weights and scores, would otherwise depend on the thread count."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@single_threaded()
def fit(
    build: Callable[[], Network],
    predict: Callable[[Network, Batch], torch.Tensor],
    shards: Sequence[stored.AnyPath],
    settings: LoopSettings,
    seed: int,
    problem: Problem = "classification",
    scratch: stored.AnyPath | None = None,
    device: str | None = None,
) -> tuple[Network, dict[str, Any]]:
    """Train a new network on the usable draws that `draw_shard` wrote.

    `predict` gives tables × classes × the rows to predict. Returns the network, on the CPU, with
    the counts of `parameters` and `tables`, the `skipped` draws by reason, the mean `loss`
    over each tenth of the steps, and the `device`.
    """
    tables, reasons = read_drawn(shards)
    skipped = Counter(reasons)
    if skipped.total() >= len(tables):
        why = "".join(f"; {count}: {reason}" for reason, count in skipped.most_common(3))
        raise TabgapError(f"only {len(tables)} of the prior's draws can be trained on{why}.")
    batches = Batches((tables[id] for id in sorted(tables)), settings, seed, problem)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed_for("weights", seed))
        network = build()
    state = None if scratch is None else Path(scratch) / f"{_identity(predict, batches)}.pt"
    place = choose_device(device)
    optimiser = Muon(network.to(place).parameters())
    losses = _resume(state, network, optimiser) if state and state.exists() else []

    saved_at = time.monotonic()
    for step in range(len(losses), settings.steps):
        batch = Batch(*(part.to(place) for part in batches[step]))
        loss = batch_loss(predict(network, batch), batch, problem)
        network.zero_grad()
        loss.backward()
        rate = min((step + 1) / _WARM_UP_STEPS, 1, 2 - 2 * step / settings.steps)
        optimiser.step(rate * settings.learning_rate)
        losses.append(loss.item())
        if not np.isfinite(losses[-1]):
            raise TabgapError(f"training diverged at step {step}. Lower its learning_rate.")
        if state and time.monotonic() - saved_at >= _SECONDS_BETWEEN_STATES:
            content = {"network": network.state_dict(), "optimiser": optimiser.state}
            write_weights(content | {"losses": losses}, state)
            saved_at = time.monotonic()
        progress.report("training steps", step + 1, settings.steps)
    if state:
        state.unlink(missing_ok=True)
    return network.cpu(), {
        "parameters": sum(weights.numel() for weights in network.parameters()),
        "tables": len(tables),
        "skipped": dict(skipped),
        "loss": [float(part.mean()) for part in np.array_split(losses, min(10, len(losses)))],
        "device": str(place),
    }


def batch_loss(predicted: torch.Tensor, batch: Batch, problem: Problem) -> torch.Tensor:
    if problem == "regression":
        return functional.mse_loss(predicted[:, 0], batch.truth)
    # As in prediction, only the classes that the context has can be chosen.
    logits = predicted.masked_fill(~batch.context.any(dim=2, keepdim=True), -torch.inf)
    return functional.cross_entropy(logits, batch.truth, reduction="none").mean()


def _identity(predict: Callable[..., torch.Tensor], batches: Batches) -> str:
    """Changes with anything that decides the weights, so that no other run's state is taken up."""
    cells = hashlib.sha256()
    for each in batches.cells:
        cells.update(repr(each.shape).encode() + each.tobytes())
    code = [digests.of_file(Path(file)) for file in (__file__, inspect.getfile(predict))]
    run = batches.settings.plain(), batches.seed, batches.problem
    return digests.of_values(cells.hexdigest(), code, run, torch.__version__)


def _resume(path: Path, network: torch.nn.Module, optimiser: "Muon") -> list[float]:
    """Take up a saved state, and return the loss of each step that it had taken."""
    with reading_weights(path, "the state of a training run") as content:
        network.load_state_dict(content["network"])
        for own, saved in zip(optimiser.state, content["optimiser"], strict=True):
            own.copy_(saved)
        return content["losses"]


class Muon:
    """Muon for the matrices and Adam for the rest, with gradients clipped to a norm of 1.

    At these sizes a step's cost is its count of calls. So matrices of one shape are stacked and
    orthogonalised together, and the other weights are updated as one vector.
    """

    MOMENTUM, SQUARES_MOMENTUM, WEIGHT_DECAY = 0.9, 0.98, 0.01

    def __init__(self, weights: Iterable[torch.nn.Parameter]) -> None:
        self.weights = [each for each in weights if each.requires_grad]
        by_shape: dict[torch.Size, list[torch.Tensor]] = {}
        self.others: list[torch.Tensor] = []
        for each in self.weights:
            is_matrix = each.ndim == 2 and min(each.shape) >= 8
            (by_shape.setdefault(each.shape, []) if is_matrix else self.others).append(each)
        self.stacks = list(by_shape.values())
        self.momenta = [torch.zeros_like(torch.stack(stack)) for stack in self.stacks]
        self.moments = self.weights[0].new_zeros(2, sum(each.numel() for each in self.others))
        self.steps = torch.zeros((), device="cpu")
        self.state = [*self.momenta, self.moments, self.steps]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        stacked = [torch.stack([_gradient(each) for each in stack]) for stack in self.stacks]
        flat = torch.cat([_gradient(each).flatten() for each in self.others])
        norm = torch.stack([each.norm() for each in (*stacked, flat)]).norm().clamp(min=1)

        for stack, gradients, momentum in zip(self.stacks, stacked, self.momenta, strict=True):
            momentum.lerp_(gradients.div_(norm), 1 - self.MOMENTUM)
            updates = orthogonalised(gradients.lerp_(momentum, self.MOMENTUM))
            # This gives an update the size of Adam's, so that one learning rate serves both.
            size = 0.2 * max(updates.shape[1:]) ** 0.5
            torch._foreach_mul_(stack, 1 - rate * self.WEIGHT_DECAY)
            torch._foreach_add_(stack, updates.unbind(), alpha=-rate * size)

        steps = int(self.steps.add_(1))
        mean = self.moments[0].lerp_(flat.div_(norm), 1 - self.MOMENTUM)
        square = self.moments[1].lerp_(flat.square(), 1 - self.SQUARES_MOMENTUM)
        spread = (square / (1 - self.SQUARES_MOMENTUM**steps)).sqrt() + 1e-8
        parts = (mean / spread).split([each.numel() for each in self.others])
        changes = [part.view_as(each) for part, each in zip(parts, self.others, strict=True)]
        torch._foreach_add_(self.others, changes, alpha=-rate / (1 - self.MOMENTUM**steps))


def _gradient(weights: torch.Tensor) -> torch.Tensor:
    return torch.zeros_like(weights) if weights.grad is None else weights.grad


def orthogonalised(matrices: torch.Tensor) -> torch.Tensor:
    """Each matrix with its singular values brought near 1, by Newton–Schulz iteration.

    The coefficients are those of Keller Jordan's Muon.
    """
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(4):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=3.4445)
    return matrices
