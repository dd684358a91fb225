"""Reading a table from a file as people really save it."""

from tabgap.tables.reading.read import read_table

__all__ = ["read_table"]
