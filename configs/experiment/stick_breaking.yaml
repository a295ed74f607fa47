# @package _global_
study:
  name: stick_breaking
  alphas: [0.01, 1, 10, 100, 10000]
  measures: 2000
  cut: 0.5
  quick: { measures: 30 }
