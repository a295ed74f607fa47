# @package _global_
study:
  name: neal2000
  auxiliaries: [1, 2, 30]
  draws: 20000
  chains: 8
  quick: { draws: 300, chains: 2 }
