"""Benchmarks. Each module has `run_benchmark(options)`, which yields table rows that match its `HEADER`."""
