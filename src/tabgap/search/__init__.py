"""Searching a prior's parameters for tables that look real."""
