"""A paper that cites a prior by its name can be repeated: the name keeps its tables for a seed.

A generator that must change gets a new name, and a new line here.
"""

import numpy as np
import pytest

import tabgap
from tabgap.tables.source import BUILT_IN_PRIORS
from tests.priors.test_outside import installed

CHECKSUMS = {
    "tabgap_v1": [26714, 15390, 34792],
    "tabgap_v2": [37669, 7465, 18312],
    "tabicl_v1": [6895, 4208, 1618],
    "tabicl_v1_mlp": [7660, 10043, 5654],
    "tabicl_v1_tree": [4746, 3481, 5949],
    "tabicl_v2": [4285, 2283, 12214],
    "tabicl_v2_unfiltered": [12820, 2985, 10666],
    "forest": [31716, 20917, 8544],
    "real_targets": [37914, 32572, 60716],
    "mitra": [603, 9088, 7082],
    "tabpfn_v1": [3252, 6312, 5568],
    "nori": [5357, 8241, 25067],
    "kumo": [4964, 8967, 9274],
}


def checksum(table):
    """Every cell and its place count, and a machine's last digits do not."""
    places = np.arange(1, table.size + 1).reshape(table.shape)
    return np.nansum(np.arctan(table.to_numpy(float)) * places)


@pytest.mark.filterwarnings("ignore:draw .* is replaced")
@pytest.mark.parametrize("name", BUILT_IN_PRIORS)
def test_a_named_prior_keeps_its_tables(name):
    if name in ("tabpfn_v1", "nori", "kumo"):
        installed(name)
    tables = tabgap.sample(name, 3, rows=60, columns=5)
    assert list(map(checksum, tables)) == pytest.approx(CHECKSUMS[name], abs=10)
