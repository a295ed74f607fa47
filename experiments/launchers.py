"""Running a sweep's jobs through a Hydra launcher, until every one of them has ended."""

import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig

from dpmm import InputError

from .sweep_jobs import execute_job
from .threads import limit_threads


class JobLauncher:
    """The launcher that `hydra/launcher` selects. Creating one validates its settings and writes nothing."""

    def __init__(self, config: DictConfig, context: HydraContext, sweep_id: str) -> None:
        settings = config.hydra.launcher
        self._is_submitit = "submitit" in settings._target_
        if settings._target_.endswith(".SlurmLauncher") and not shutil.which("srun"):
            raise InputError("hydra/launcher=slurm needs Slurm's srun on the PATH; to run locally, use submitit_local")
        # joblib divides the cores among its workers itself.
        self._thread_count = (settings.get("cpus_per_task") or 1) if self._is_submitit else None
        task = partial(
            execute_job, sweep_id=sweep_id, thread_count=self._thread_count, is_requeueable=self._is_submitit
        )
        self._launcher = Plugins.instance().instantiate_launcher(context, task, config)

    def launch(self, batch: Sequence[Sequence[str]]) -> dict[int, str]:
        """Run jobs with these overrides. Returns the scheduler's report for each index in `batch`."""
        if self._is_submitit:
            # Workers inherit the environment, so the limit applies before they import NumPy.
            with limit_threads(self._thread_count), _intercept_submitit_jobs() as jobs:
                self._launcher.launch(batch, initial_job_idx=0)
            for job in jobs:
                job.wait()
            return {
                batch_index: f"its process ended without a result (state {job.state}); see {job.paths.stderr}"
                for batch_index, job in enumerate(jobs)
            }
        try:
            self._launcher.launch(batch, initial_job_idx=0)
        except BrokenExecutor:
            raise ChildProcessError("a job's process was killed, so joblib stopped the other jobs") from None
        return {}


@contextmanager
def _intercept_submitit_jobs() -> Iterator[list[Any]]:
    """Collect the jobs that Hydra's submitit launcher submits, and give it none to wait for.

    The launcher has no hook for this. It raises at the first job that died, and discards the others' handles.
    """
    from submitit import AutoExecutor

    jobs: list[Any] = []
    map_array = AutoExecutor.map_array

    def submit_jobs(*arguments: Any) -> list[Any]:
        jobs.extend(map_array(*arguments))
        return []

    AutoExecutor.map_array = submit_jobs  # type: ignore[method-assign, assignment]
    try:
        yield jobs
    finally:
        AutoExecutor.map_array = map_array  # type: ignore[method-assign]
