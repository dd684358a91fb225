"""Synthetic sources of tables."""
