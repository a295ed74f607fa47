"""The task that a launcher runs for each job of a sweep."""

import os
import sys
import traceback
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from .errors import USER_ERRORS, describe_error
from .json_files import read_json
from .output_directory import OutputDirectory, open_output_directory
from .replacement import ERROR_FILE, JOB_FILE, JOB_FILES, METRICS_FILE
from .runs import Run
from .settings import list_input_paths, resolve_settings
from .sweep_records import INTERRUPTED_ERROR, write_job_record
from .threads import limit_threads

TITLE_VARIABLE = "DPMM_JOB_TITLE"


def execute_job(config: DictConfig, *, sweep_id: str, thread_count: int | None, is_requeueable: bool) -> None:
    """Run one job. A failure is recorded and logged, and does not stop the sweep."""
    path, title = Path(HydraConfig.get().runtime.output_dir), os.environ[TITLE_VARIABLE]
    input_paths = list_input_paths({"dataset": config.dataset})
    try:
        # Another process has the lock only if it is running the same job, or redrawing its figures.
        with limit_threads(thread_count), open_output_directory(path, input_paths, wait=True) as directory:
            try:
                was_finished = _run_job(config, directory, sweep_id)
            except SystemExit:
                if is_requeueable:  # submitit exits only after it has requeued the job
                    directory.remove_files([JOB_FILE])
                raise
            except Exception as error:
                write_job_record(directory, sweep_id, None, describe_error(error))
                directory.write_text(ERROR_FILE, traceback.format_exc())
                raise
    except Exception as error:
        if not isinstance(error, USER_ERRORS):
            traceback.print_exc()
        print(f"{title} FAILED: {describe_error(error)}", file=sys.stderr, flush=True)
    else:
        log_completion(title, path, was_finished)


def log_completion(title: str, path: Path, was_finished: bool) -> None:
    outcome = "had already finished, so was skipped" if was_finished else "finished"
    suffix = "" if read_json(path / METRICS_FILE)["converged"] else ", but its components have not converged"
    print(f"{title} {outcome}{suffix}", flush=True)


def _run_job(config: DictConfig, directory: OutputDirectory, sweep_id: str) -> bool:
    """Return whether the job had already finished."""
    write_job_record(directory, sweep_id, None, INTERRUPTED_ERROR)
    directory.remove_files([ERROR_FILE])
    run = Run(resolve_settings(config))
    is_finished = run.check_directory(directory)
    write_job_record(directory, sweep_id, run.record["fingerprint"], INTERRUPTED_ERROR)
    if is_finished:
        run.draw_missing_figures(directory)
    else:
        run.fit(directory, progress=False, keep=JOB_FILES)
    write_job_record(directory, sweep_id, run.record["fingerprint"], "")
    return is_finished
