"""Pre-training a small TabICL on a prior, and scoring any TabICL on tasks."""
