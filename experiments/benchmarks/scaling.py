"""Time per sweep and peak memory, as functions of the row count and the thread count."""

import time
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import dpmm

from .isolation import run_isolated
from .workloads import generate_random_groups

HEADER = ["Sampler", "Chains", "Rows", "Threads", "ms/sweep", "Peak MB"]
SETTINGS = [(dpmm.Blocked(), 4), (dpmm.Blocked(), 1)]
TOTAL_ROW_UPDATES = 8e8


def run_benchmark(options: Namespace) -> Iterator[list[Any]]:
    for sampler, chains in SETTINGS:
        for n in (200,) if options.quick else (100_000, 1_000_000):
            sweeps = 10 if options.quick else int(TOTAL_ROW_UPDATES / n / chains)
            for threads in (1, 2):
                seconds, megabytes = run_isolated(_time_sampling, sampler, chains, n, threads, sweeps, options.seed)
                yield [type(sampler).__name__, chains, n, threads, 1e3 * seconds / sweeps / chains, round(megabytes)]


def _time_sampling(sampler: Any, chains: int, n: int, threads: int, sweeps: int, seed: int) -> float:
    """Time `dpmm.sample` with the default prior on ten groups in ten columns, initialized at the true labels."""
    data = generate_random_groups(n, 10, 10, seed)
    settings: dict[str, Any] = {"chains": chains, "threads": threads, "seed": seed}
    dpmm.sample(data.X[:100], draws=10, progress=False)  # loads the libraries
    start = time.perf_counter()
    dpmm.sample(data, sampler=sampler, draws=sweeps, warmup=0, init=data.labels, progress=False, **settings)
    return time.perf_counter() - start
