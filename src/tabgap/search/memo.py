"""What a search's job has worked out already, kept in its scratch folder.

Keys stand for content, so a memo serves a longer axis, a longer time limit, and a job that was
killed. It only ever saves time: one that is missing or damaged is empty.
"""

import hashlib
import pickle
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa

from tabgap import stored
from tabgap.parallel import Failure


def recall(path: Path) -> dict[Any, Any]:
    with suppress(OSError), pa.input_stream(path, compression="zstd") as file:
        checksum, content = file.read(32), file.read()
        if checksum == hashlib.sha256(content).digest():
            return pickle.loads(content)
    return {}


def keep(memo: dict[Any, Any], path: Path) -> None:
    """Leaves out each failure that another try may mend."""
    lasting = {
        key: value
        for key, value in memo.items()
        if not isinstance(value, Failure) or value.is_final
    }
    content = pickle.dumps(lasting)
    with stored.replacing(path) as partial, pa.output_stream(partial, compression="zstd") as file:
        file.write(hashlib.sha256(content).digest() + content)
