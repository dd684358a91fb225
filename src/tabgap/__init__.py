"""How far is a synthetic prior from real tables?"""

from importlib import import_module
from typing import Any

# Imported on first use, so that a job pays only for the modules that it needs.
_PUBLIC = {
    "PriorStream": "tabgap.priors.stream",
    "TabgapError": "tabgap.errors",
    "compare": "tabgap.api",
    "coverage": "tabgap.gap.coverage",
    "discriminate": "tabgap.gap.discriminator",
    "featurize": "tabgap.api",
    "read_table": "tabgap.tables.reading",
    "sample": "tabgap.api",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'tabgap' has no attribute {name!r}")
    return getattr(import_module(_PUBLIC[name]), name)
