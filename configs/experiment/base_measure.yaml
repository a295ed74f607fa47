# @package _global_
study:
  name: base_measure
  datasets: [faithful_pairs, spiral, iris, wine]
  draws: 2000
  thin: 30
  mixing_draws: 30000
  quick: { datasets: [faithful_pairs, iris], draws: 50, thin: 1, mixing_draws: 100 }
