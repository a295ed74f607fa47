name: spiral
n: 800
seed: 0
