# A number or list fixes a hyperparameter, {kind: Gamma, shape: 2, rate: 4} learns it, and null gives the default.
kind: DirichletMultinomial
concentration: null
