"""From a table to vectors."""
