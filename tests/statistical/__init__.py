"""Monte Carlo tests against oracles that share no code with the library. See "Exactness" in docs/architecture.md."""
