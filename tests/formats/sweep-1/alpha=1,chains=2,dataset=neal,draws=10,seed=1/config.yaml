alpha: 1
alpha_prior:
  kind: Gamma
  shape: 1
  rate: 4
seed: 1
draws: 10
warmup: null
thin: null
chains: 2
threads: null
resolution: null
checkpoint_seconds: 10
holdout: 0.2
loo: true
figures: false
quick: false
study: null
dataset:
  name: neal
prior:
  kind: null
process:
  kind: DirichletProcess
sampler:
  kind: null
