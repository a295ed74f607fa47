# @package _global_
# Sensitivity of the posterior to the base measure and to α. Any of the swept keys can be set on the command line.
figures: false
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: galaxies,faithful,iris,penguins
      prior: conjugate,independent,diagonal
      alpha: 0.1,1,10
      seed: 0,1,2
