"""Limiting the threads of dpmm and of the BLAS libraries under NumPy and SciPy."""

from collections.abc import Iterator
from contextlib import contextmanager

from hydra.core.utils import env_override
from threadpoolctl import threadpool_limits

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


@contextmanager
def limit_threads(thread_count: int | None) -> Iterator[None]:
    """Apply a limit, unless it is None.

    threadpoolctl limits the libraries that are loaded. The environment limits dpmm, libraries that load later, and
    child processes from their start.
    """
    if thread_count is None:
        yield
        return
    with env_override(dict.fromkeys(THREAD_VARIABLES, str(thread_count))), threadpool_limits(thread_count):
        yield
