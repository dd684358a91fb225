"""What a file may not exceed, and the refusals."""

from tabgap.errors import UnusableTable

MAX_BYTES = 50 * 10**9
"""Of a file, and of what it unpacks to."""
MAX_WORKBOOK_BYTES = 2 * 10**9
MAX_COLUMNS = 100_000
MAX_CELLS = 20 * 10**9
MAX_ABSENT_CELLS = 25 * 10**6
MAX_LINE = 16 * 10**6
MAX_EXPANSION = 500
"""How many times its packed size a file may unpack to, once past `FREE_EXPANSION` bytes."""
FREE_EXPANSION = 250 * 10**6


def check_size(size: int, limit: int = MAX_BYTES) -> None:
    if size > limit:
        raise UnusableTable(f"holds over {limit / 1e9:g} GB, which is the limit")


def check_expansion(packed: int, unpacked: int) -> None:
    check_size(unpacked)
    if unpacked >= FREE_EXPANSION and unpacked > MAX_EXPANSION * packed:
        raise UnusableTable(
            f"unpacks to over {MAX_EXPANSION} times its size, which is the limit; "
            "if it is a real table, unpack it first"
        )


def check_shape(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise UnusableTable(f"has {columns:,} columns, and the limit is {MAX_COLUMNS:,}")
    if rows * columns > MAX_CELLS:
        raise UnusableTable(f"has {rows * columns:,} cells, and the limit is {MAX_CELLS:,}")


def check_padding(cells: int, written: int) -> None:
    """A small file of short rows under a wide header would fill memory with its absent cells."""
    if cells - written > MAX_ABSENT_CELLS:
        raise UnusableTable(
            f"its rows leave out over {MAX_ABSENT_CELLS:,} cells, which is the limit"
        )
