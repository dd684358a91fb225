"""Random numbers that follow from an item's identity, never from job order or core count."""

import hashlib
import random
import sys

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
