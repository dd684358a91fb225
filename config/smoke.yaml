# Every stage at a toy size, to check an install. Its numbers mean nothing.
corpora:
  tabicl: {source: tabicl_v1, rows: 128, params: {max_features: 10}, shards: 1}
pairs: [[tabicl, uci]]
feature_sets: [full, col_hists]
seeds: [0]
sample_size: 24
bootstrap_rounds: 3
grid:
  axes:
    prior_type: [mlp_scm, tree_scm]
    max_classes: [2, 5]
    multiclass_ordered_prob: [0, 1]
  tables: 20
  draw_shards: 1
  score_shards: 1
  validation: {top: 1, repeats: 1, tables: 28, bootstrap_rounds: 2}
optimize: {tpe_trials: 2, population: 2, generations: 1, joint_runs: 1, joint_trials: 2, joint_tables: 20}
ranking: {priors: [tabicl], against: [uci], own_shapes: [tabicl]}
