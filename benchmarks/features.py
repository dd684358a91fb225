"""All five feature sets of every usable rdatasets table, from DataFrames, against plain pandas."""

from threadpoolctl import threadpool_limits

from benchmarks.harness import cpu_seconds, report
from tabgap.corpora.rdatasets import Rdatasets
from tabgap.features.profile import FeatureSettings
from tabgap.features.sets import featurize_table
from tabgap.tables.source import Request
from tabgap.tables.table import MAX_COLUMNS, MAX_ROWS, Table, kept_positions
from tests import reference

SETS = ["full", "scalars", "histograms", "col_hists", "corr_hists"]


def main():
    loaded = (entry.load() for entry in Rdatasets(source="rdatasets").entries(Request("", 0)))
    frames = [
        frame.iloc[kept_positions(len(frame), MAX_ROWS), :MAX_COLUMNS].copy()
        for frame in loaded
        if len(frame) >= 64 and frame.shape[1] > 2
    ]
    settings = FeatureSettings()
    with threadpool_limits(1):
        tuned = cpu_seconds(
            lambda: [featurize_table(Table.from_frame(frame), SETS, settings) for frame in frames]
        )
        plain = cpu_seconds(lambda: [reference.features(frame) for frame in frames])
    print(f"{len(frames):,} tables: {1e3 * tuned / len(frames):.2f} ms each, ", end="")
    print(f"against {1e3 * plain / len(frames):.1f} ms")
    return report("times faster", f"{plain / tuned:.1f}", "20", plain / tuned >= 20)


if __name__ == "__main__":
    raise SystemExit(not main())
