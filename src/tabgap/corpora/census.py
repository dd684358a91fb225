"""What each corpus found, used and skipped."""

from collections.abc import Iterable, Sequence

import pandas as pd

from tabgap.corpora.corpus import Corpus


def counts(corpora: Sequence[Corpus]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "corpus": corpus.name,
            "found": len(corpus.index) + len(corpus.skipped),
            "used": len(corpus.index),
            "skipped": len(corpus.skipped),
            "families": corpus.index.family.nunique(),
            "sources": corpus.index.source.nunique(),
        }
        for corpus in corpora
    )


def skipped(corpora: Sequence[Corpus]) -> pd.DataFrame:
    frames = [corpus.skipped.assign(corpus=corpus.name) for corpus in corpora]
    return pd.concat(frames, ignore_index=True)[["corpus", "table", "reason"]]


def in_both(pairs: Iterable[tuple[Corpus, Corpus]]) -> pd.DataFrame:
    """The tables that a pair's comparison leaves out because both corpora have them."""
    frames = [
        pd.merge(
            a.index.reset_index(), b.index.reset_index(), on="digest", suffixes=("_a", "_b")
        ).assign(a=a.name, b=b.name)
        for a, b in pairs
    ]
    return pd.concat(frames, ignore_index=True)[["a", "b", "table_a", "table_b"]]
