# Every stage at a toy size, to check an install. Its numbers mean nothing.
corpora:
  tabicl: {source: tabicl_v1, rows: 128, params: {max_features: 10}, shards: 1}
pairs: [[tabicl, uci]]
feature_sets: [full, col_hists]
seeds: [0]
sample_size: 24
bootstrap_rounds: 3
