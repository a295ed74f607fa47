# @package _global_
study:
  name: galaxies
  draws: 20000
  thin: 10
  chains: 8
  quick: { draws: 200, thin: 1, chains: 2 }
