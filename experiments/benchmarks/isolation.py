"""Running a measurement in a separate process, to isolate its peak memory."""

import multiprocessing
import resource
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

MAXRSS_PER_MEGABYTE = 2**20 if sys.platform == "darwin" else 2**10


def run_isolated(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """Return the function's result, and the peak resident memory in MB of its process or of any child."""
    # A spawned process inherits its parent's ru_maxrss, whereas the fork server's is small.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_measure_peak_memory, function, *arguments).result()


def _measure_peak_memory(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    with warnings.catch_warnings(action="ignore"):  # the tables report convergence
        result = function(*arguments)
    peak = max(resource.getrusage(target).ru_maxrss for target in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return result, peak / MAXRSS_PER_MEGABYTE
