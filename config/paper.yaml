# The paper's study. It downloads T4 and TabFM, which need tokens: see docs/paper.md.
corpora:
  t4: {source: t4}
  tabfm: {source: tabfm}
  tabicl: {source: tabicl_v1}
pairs: [[tabicl, t4], [tabicl, tabfm], [t4, tabfm]]
published: {tabicl: TabICL, t4: T4, tabfm: TabFM}
feature_sets: [full, scalars, histograms, col_hists, corr_hists]
seeds: [0]
sample_size: 1000
bootstrap_rounds: 200
match_rows: false

grid:
  prior: tabicl
  against: t4
  resolution: 6                     # 871,776 configurations; 4 gives 82,176
  axes:
    prior_type: [mlp_scm, tree_scm, mix_scm]
    max_classes: {low: 2, high: 20, integer: true}
    cat_prob: {low: 0, high: 0.6}
    multiclass_ordered_prob: {low: 0, high: 1}
    balanced: [false, true]
    replay_small: [false, true]
    tree_model:
      values: [decision_tree, extra_trees, random_forest, xgboost]
      when: &trees {prior_type: [tree_scm, mix_scm]}
    tree_depth_lambda: {low: 0.3, high: 1, when: *trees}
    tree_n_estimators_lambda: {low: 0.3, high: 1, when: *trees}
    mix_prob_mlp: {low: 0, high: 1, when: {prior_type: [mix_scm]}}
  timeout: 3600
  score_shards: 4
  validation: {top: 5, repeats: 5, tables: 1000, bootstrap_rounds: 200}

optimize:
  tpe_trials: 1000
  population: 16
  generations: 100
  joint_runs: 50
  joint_trials: 20
  joint_tables: 500

performance:
  model: released
  benchmarks:
    talent: {source: talent}
    tabarena: {source: tabarena}
  limits: {rows: 20000, features: 250}   # so that every job ends within 24 hours: see docs/paper.md
  timeout: 86400                    # as long as a job, so that no task is left out for being slow
  baselines:                        # LightGBM and CatBoost come with the `boosting` extra
    xgboost: {params: {n_estimators: 2000}, early_stopping: 50}
    lightgbm: {params: {n_estimators: 2000}, early_stopping: 50}
    catboost: {params: {n_estimators: 2000}, early_stopping: 50}
    random_forest: {params: {n_estimators: 2000, max_depth: 12}}
    logistic_regression: {}
    svm: {}
    knn: {}
    # The paper also has AutoGluon, whose install clashes with ours: see docs/performance.md.
  shards: 50
