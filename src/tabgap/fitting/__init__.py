"""Fitting a prior to a real corpus, and testing whether it trains a better model."""
