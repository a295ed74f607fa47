# @package _global_
study:
  name: finite_limit
  components: [3, 5, 10, 30, 100, 1000]
  alpha: 1.0
  draws: 25000
  thin: 10
  quick: { draws: 200, thin: 1 }
