"""Random numbers that follow from an item's identity, never from job order or core count."""

import hashlib
import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np


def seed_for(*identity: object) -> int:
    """A 63-bit seed that only the text of `identity` decides."""
    text = "\x1f".join(map(str, identity)).encode(errors="backslashreplace")
    return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest()) >> 1


def rng_for(*identity: object) -> np.random.Generator:
    return np.random.default_rng(seed_for(*identity))


def seed_globals(rng: np.random.Generator) -> None:
    """Seed the global generators of `random`, NumPy and, if it is loaded, torch."""
    python_seed, torch_seed, *numpy_seed = rng.integers(2**32, size=4).tolist()
    random.seed(python_seed)
    np.random.seed(numpy_seed)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(torch_seed)


@contextmanager
def keeping_globals() -> Iterator[None]:
    """Give the caller's global generators back as they were, whatever the block does to them."""
    torch = sys.modules.get("torch")
    python_state, numpy_state = random.getstate(), np.random.get_state()
    torch_state = torch.get_rng_state() if torch else None
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        if torch:
            torch.set_rng_state(torch_state)
        elif imported := sys.modules.get("torch"):
            imported.default_generator.seed()  # as unseeded as a new import is
