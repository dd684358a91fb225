# The figures on `web`, once it is built in the folder `web`: the targets `all` and `fit_prior`.
corpora:
  web: {source: t4, path: web}
pairs: [[tabicl, web], [rdatasets, web]]
feature_sets: [full]
fit_prior: {against: [web]}
