"""The `web` corpus of docs/figures.md: a stand-in for T4, built from public repositories."""
