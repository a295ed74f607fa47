name: from_prior
n: 500
d: 2
seed: 0
