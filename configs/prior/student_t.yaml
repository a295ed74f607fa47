# A number or list fixes a hyperparameter, {kind: Gamma, shape: 2, rate: 4} learns it, and null gives the default.
kind: StudentT
tail_dof: null
mean: null
mean_covariance: null
dof: null
covariance: null
