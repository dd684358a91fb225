"""TabICL's network. The model's private names appear only here."""

from typing import Any

import numpy as np
import torch
from tabicl import TabICLClassifier
from tabicl._model.tabicl import TabICL
from tabicl._torch_devices import resolve_default_device
from tabicl.train._muon import Muon

from tabgap import stored
from tabgap.errors import TabgapError

_VERSION_KEY = "tabgap_format"


@torch.no_grad()
def new_network(architecture: dict[str, Any]) -> torch.nn.Module:
    """A network whose attention starts out averaging over similar tokens.

    From tabicl's own start, where attention adds nothing, a short run spends most of its steps
    before the labels reach the prediction at all.
    """
    network = TabICL(**architecture)
    for name, weights in network.named_parameters():
        if name.endswith("attn.in_proj_weight"):
            queries, keys, values = weights.chunk(3)
            keys.copy_(torch.nn.init.orthogonal_(queries))
            torch.nn.init.eye_(values)
        elif name.endswith("attn.out_proj.weight"):
            torch.nn.init.eye_(weights).mul_(0.5 if name.startswith("icl_predictor") else 1)
        elif name.endswith(("ind_vectors", "cls_tokens")):
            weights.normal_(0, 0.5)
        elif name.endswith("y_encoder.weight"):
            weights.normal_(0, 0.7)
    return network


def new_optimizer(network: torch.nn.Module, learning_rate: float) -> torch.optim.Optimizer:
    """Muon for the matrices and AdamW for the rest."""
    learned = [weights for weights in network.parameters() if weights.requires_grad]
    groups = [
        {"params": [weights for weights in learned if weights.ndim == 2], "use_muon": True},
        {"params": [weights for weights in learned if weights.ndim != 2], "use_muon": False},
    ]
    return Muon(groups, lr=learning_rate, weight_decay=0.01, momentum=0.9)


def save_checkpoint(
    network: torch.nn.Module, architecture: dict[str, Any], path: stored.AnyPath
) -> None:
    content = {"config": architecture, "state_dict": network.state_dict()}
    # Given a path, torch would write the temporary file's name into the archive.
    with stored.replacing(path) as partial, partial.open("wb") as file:
        torch.save(content | {_VERSION_KEY: stored.FORMAT_VERSION}, file)


class Checkpoint:
    """A classifier's checkpoint, loaded once, on the CPU, without running code from the file."""

    def __init__(self, path: stored.AnyPath) -> None:
        try:
            content = torch.load(path, map_location="cpu", weights_only=True)
            # tabicl's own checkpoints have no version.
            stored.require_version(path, content.get(_VERSION_KEY, stored.FORMAT_VERSION))
            self.network = TabICL(**content["config"]).eval()
            self.network.load_state_dict(content["state_dict"])
        except (TabgapError, FileNotFoundError, PermissionError):
            raise
        except Exception as error:  # which one depends on where the damage lies
            raise TabgapError(
                f"{path} is damaged, or is not a TabICL checkpoint ({type(error).__name__}). "
                "If tabgap wrote it, delete it and run again."
            ) from error
        self.is_small = _VERSION_KEY in content
        """Whether tabgap trained it."""
        if not self.network.max_classes:
            raise TabgapError(f"{path} holds a regressor, and tabgap scores classifiers.")

    def classifier(self, **settings: Any) -> TabICLClassifier:
        """A stock classifier, except that `fit` does not read the file again."""
        classifier = TabICLClassifier(**settings)
        classifier._load_model = lambda: setattr(classifier, "model_", self.network)
        return classifier

    @torch.no_grad()
    def embed(self, features: np.ndarray, device: str | None) -> tuple[np.ndarray, np.ndarray]:
        """The column embedder's and the row interactor's mean output for rows × columns."""
        place = device or resolve_default_device()
        columns, rows = self.network.col_embedder.to(place), self.network.row_interactor.to(place)
        table = torch.as_tensor(features[None], dtype=torch.float32, device=place)
        # v2's embedder adds each row's label. Without that, it reads only the labels' count.
        was_aware, columns.target_aware = columns.target_aware, False
        try:
            cells = columns._train_forward(table, torch.zeros(table.shape[:2], device=place))
        finally:
            columns.target_aware = was_aware
        by_column = cells[:, :, columns.reserve_cls_tokens :].cpu().double().mean(dim=(0, 1, 2))
        by_row = rows._train_forward(cells).cpu().double().mean(dim=(0, 1))
        return by_column.numpy(), by_row.numpy()
