"""The `dpmm` commands: runs, sweeps, named studies, reports and benchmarks."""
