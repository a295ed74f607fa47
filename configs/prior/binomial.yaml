# A number or list fixes a hyperparameter, {kind: Gamma, shape: 2, rate: 4} learns it, and null gives the default.
kind: BetaBinomial
a: null
b: null
trials: 1 # a number, a column's name, or a list of names
