"""Reading a .npy file that may hold a pickle, without running code from it."""

import pickle
from io import BytesIO
from typing import Any

import numpy as np
from numpy.lib import format as npy

from tabgap.errors import UnusableTable

_PLAIN_CELLS = (str, bytes, int, float, type(None))


class _Call:
    """What a pickle asked NumPy to build. It is recorded here, and never built.

    NumPy's own constructors would not be safe: given a forged dtype, they read raw pointers.
    """

    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        in_multiarray = module in ("numpy.core.multiarray", "numpy._core.multiarray")
        if (in_multiarray and name in ("_reconstruct", "scalar")) or (
            module == "numpy" and name in ("ndarray", "dtype")
        ):
            return type(name, (_Call,), {})
        raise UnusableTable(f"its pickle names {module}.{name}, which is not part of an array")


def read_npy(content: bytes) -> np.ndarray:
    """An array of numbers or text. An object array may hold only those, and None."""
    file = BytesIO(content)
    is_first_version = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if not dtype.hasobject:
        return np.load(BytesIO(content), allow_pickle=False)
    *_, cells = _Unpickler(file).load().state  # in C order, whatever the array's own
    return np.array([_plain(cell) for cell in cells], dtype=object).reshape(shape)


def _plain(cell: Any) -> Any:
    if isinstance(cell, _PLAIN_CELLS):
        return cell
    if type(cell).__name__ != "scalar":
        raise UnusableTable(f"its pickle holds a {type(cell).__name__} where a cell should be")
    kind, raw = cell.arguments
    # frombuffer refuses a dtype that holds objects.
    return np.frombuffer(raw, kind.state[1] + kind.arguments[0]).item() if raw else ""
