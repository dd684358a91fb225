"""A user's own torch module as a learner: building it, calling it, and telling if it changed."""

import hashlib
import sys
from argparse import Namespace
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import is_dataclass
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import torch

from tabgap.content import digests
from tabgap.content.importing import users_code
from tabgap.errors import TabgapError
from tabgap.learners.batch import Batch, as_batch, call_as_tabicl
from tabgap.learners.devices import one_thread
from tabgap.learners.learner import HANDED_OVER
from tabgap.parallel import own_traceback
from tabgap.priors.function import UserFunction, is_users
from tabgap.seeds import keeping_globals, rng_for, seed_globals
from tabgap.tables.table import Problem

_DEEPEST = 8


@contextmanager
def _running(reference: str) -> Iterator[None]:
    try:
        with users_code():
            yield
    except TabgapError as error:
        raise TabgapError(f"the learner {reference}: {error}") from None
    except (MemoryError, torch.OutOfMemoryError):
        raise  # as it is, so that a later run tries again
    except Exception as error:
        raise TabgapError(f"the learner {reference} failed:\n{own_traceback(error)}") from error


def build_module(reference: str) -> torch.nn.Module:
    with _running(reference):
        with keeping_globals():  # its import may seed torch, and must not decide the weights
            seed_globals(rng_for("import"))
            make = UserFunction.locate(reference).load()
        if isinstance(make, torch.nn.Module) or not callable(make):
            raise TabgapError("give a class, so that each seed can start from new weights")
        network = make()
        if not isinstance(network, torch.nn.Module):
            raise TabgapError(f"it makes a {type(network).__name__}, and not a torch.nn.Module")
        if not any(weights.requires_grad for weights in network.parameters()):
            raise TabgapError("it has no weights for a prior to train")
        return network


def call_module(reference: str, network: torch.nn.Module, batch: Batch) -> torch.Tensor:
    with _running(reference):
        return call_as_tabicl(network, batch)


@one_thread()
def fingerprint(reference: str, problem: Problem) -> str:
    """A digest that changes when the module would train another model.

    It covers the user's files that the module imports, their global values, the settings and
    first weights of every layer, and its outputs and gradients on a small and a larger batch.
    """
    rng = rng_for("fingerprint")
    seed_globals(rng)
    network, tensors = build_module(reference), []
    for batch in (_trial_batch(rng, problem, 3, 48, 2), _trial_batch(rng, problem, 24, 320, 10)):
        tensors.append(call_module(reference, network.train(), batch))
        with _running(reference):
            tensors[-1].square().sum().backward()
        tensors.append(call_module(reference, network.eval(), batch))
    tensors += network.state_dict().values()
    tensors += [weights.grad for weights in network.parameters() if weights.grad is not None]
    numbers = hashlib.sha256()
    for tensor in tensors:
        numbers.update(tensor.detach().to(torch.float64).numpy().tobytes())

    modules = [sys.modules[name] for name in sorted(sys.modules) if is_users(name)]
    modules = [module for module in modules if module.__name__ != "__main__"]
    sources = [
        digests.of_file(Path(str(module.__file__)))
        for module in modules
        if not hasattr(module, HANDED_OVER)  # whose bytes differ from one session to the next
    ]
    layers = list(network.modules())
    classes = dict.fromkeys(kind for layer in layers for kind in type(layer).__mro__)
    users = [kind for kind in classes if _has_no_file(kind) or is_users(kind.__module__)]
    settings = [_described(vars(holder)) for holder in (*modules, *layers, *users)]
    return digests.of_values(numbers.hexdigest(), sources, settings)


def _has_no_file(definition: Any) -> bool:
    """Whether a class or function came from another process, as a notebook's does."""
    return definition.__module__ == "__main__" or definition.__module__ not in sys.modules


def _trial_batch(
    rng: np.random.Generator, problem: Problem, columns: int, rows: int, classes: int
) -> Batch:
    features = rng.normal(size=(2, columns, rows)).astype(np.float32)
    features[rng.random(features.shape) < 0.05] = np.nan
    targets = rng.integers(classes, size=(2, rows)) + rng.random((2, rows))
    return as_batch(features, targets, rows * 2 // 3, problem)


def _described(value: Any, depth: int = 0) -> Any:
    """Plain values at any depth, and a function's code with the global values that it names."""
    if isinstance(value, bool | int | float | str | bytes | Path | None):
        return repr(value)
    if depth > _DEEPEST or isinstance(value, ModuleType | torch.nn.Module | torch.Tensor):
        return None
    if isinstance(value, Mapping):
        return [
            [str(key), _described(member, depth + 1)]
            for key, member in value.items()
            if not str(key).startswith("__") or isinstance(member, FunctionType)
        ]
    if isinstance(value, list | tuple):
        return [_described(member, depth + 1) for member in value]
    if isinstance(value, np.ndarray) and value.dtype != object:
        return hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, CodeType):
        return _described([value.co_code, value.co_consts, value.co_names], depth)
    if isinstance(value, FunctionType):
        if not _has_no_file(value):
            return None  # its file counts
        named = {name: value.__globals__.get(name) for name in value.__code__.co_names}
        return _described([value.__code__, value.__defaults__, named], depth)
    is_record = is_dataclass(value) or isinstance(value, Namespace | SimpleNamespace)
    return _described(getattr(value, "__dict__", {}), depth) if is_record else None
