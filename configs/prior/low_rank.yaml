# null gives the default.
kind: LowRankCovariance
rank: null
mean: null
mean_covariance: null
loading_precision: null
dof: null
variance: null
