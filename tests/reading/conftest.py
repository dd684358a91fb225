import pytest

from tabgap.tables.reading import read_table


@pytest.fixture
def read_text(tmp_path):
    """Saves text as a file, and reads it."""

    def read(text, name="table.csv", saved_as="utf-8", **options):
        (tmp_path / name).write_bytes(text.encode(saved_as))
        return read_table(tmp_path / name, **options)

    return read
