"""Real sources of tables, and the stored corpus that any source is built into."""
