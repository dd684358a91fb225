"""The benchmarks take too long to run here, but a renamed function must not break one unseen."""

from importlib import import_module

import pytest

from tests.conftest import ROOT


@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("benchmarks/[!_]*.py")))
def test_a_benchmark_can_be_imported_and_is_listed(name):
    is_listed = name in (ROOT / "benchmarks/__main__.py").read_text().split()
    assert hasattr(import_module(f"benchmarks.{name}"), "main") == is_listed
