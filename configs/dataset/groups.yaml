name: groups
n: 500
d: 2
k: 4
separation: 6.0
seed: 0
