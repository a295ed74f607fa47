"""Planning a sweep, checking its directories, launching its jobs and summarizing them."""

import json
import sys
from dataclasses import dataclass, replace
from itertools import batched
from pathlib import Path
from typing import Any
from uuid import uuid4

from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf, open_dict

import dpmm
from dpmm import InputError

from . import provenance, summary
from .errors import USER_ERRORS
from .launchers import JobLauncher
from .locking import LOCK_FILE, create_directory, hold_lock
from .output_directory import OutputDirectory, open_output_directory
from .overrides import expand_sweep, format_overrides, quote_text
from .replacement import JOB_FILES, SWEEP_FILE, check_replacement, remove_results
from .runs import RESULT_FILES, Run, redraw_run
from .settings import list_input_paths, load_data, resolve_settings, use_hydra_config
from .sweep_jobs import TITLE_VARIABLE, log_completion
from .sweep_records import (
    INTERRUPTED_ERROR,
    Job,
    Status,
    format_counts,
    read_jobs,
    update_status,
    write_job_record,
    write_plan,
)

# A sweep holds LOCK_FILE until it ends. This second lock guards its summary, so dpmm-report can run concurrently.
SUMMARY_LOCK_FILE = ".dpmm-summary.lock"


@dataclass(frozen=True)
class PlannedJob:
    job: Job
    path: Path
    overrides: list[str]  # in Hydra's grammar
    config: DictConfig
    is_complete: bool = False  # finished, with every figure


def execute_sweep(config: DictConfig, context: HydraContext, path: Path) -> bool:
    """Run the jobs that have not finished, summarize all of them, and return whether all finished."""
    sweep_id = uuid4().hex
    launcher, plan = JobLauncher(config, context, sweep_id), _plan_jobs(config, context, path)
    input_paths = {each for planned in plan for each in list_input_paths({"dataset": planned.config.dataset})}
    with create_directory(path), hold_lock(path / LOCK_FILE):
        with open_output_directory(path, input_paths, wait=True, lock_file=SUMMARY_LOCK_FILE) as directory:
            is_extension = check_replacement(directory, None, config.get("overwrite") is True, "overwrite=true")
            directory.check_writable([SWEEP_FILE, *summary.list_files([each.job for each in plan])])
            datasets: dict[str, dpmm.datasets.Dataset] = {}
            plan = [_check_job(planned, datasets) for planned in plan]
            if directory.list_files():
                _check_any_job_valid(plan, datasets)
            del datasets
            if is_extension:
                _log_omitted_jobs(path, plan)
            else:
                remove_results(directory)
            directory.remove_temporary_files()
            write_plan(directory, sweep_id, [each.job for each in plan])
            directory.remove_files(["multirun.yaml"])  # the plan of a format-1 sweep
        try:
            _launch_jobs(launcher, plan, path, sweep_id, config.hydra.sweeper.max_batch_size)
        finally:
            jobs = summarize_sweep(path, input_paths)
    return all(job.status == Status.FINISHED for job in jobs)


def summarize_sweep(path: Path, input_paths: set[Path] | None = None) -> list[Job]:
    with open_output_directory(path, input_paths or (), wait=True, lock_file=SUMMARY_LOCK_FILE) as directory:
        jobs = read_jobs(path)
        summary.write_summary(jobs, directory)
    print(f"{format_counts(jobs)}. Summary in {path.resolve()}")
    return jobs


def redraw_sweep(path: Path) -> None:
    jobs = read_jobs(path)
    OutputDirectory(path).check_writable(summary.list_files(jobs))
    for job_path in [path / str(job.directory) for job in jobs if job.status == Status.FINISHED]:
        if provenance.read_record(job_path)["config"].get("figures"):
            redraw_run(job_path, wait=True)
    summarize_sweep(path)


def _plan_jobs(config: DictConfig, context: HydraContext, path: Path) -> list[PlannedJob]:
    """Compose each job's config, and assign its directory."""
    sweeper: Any = OmegaConf.to_container(config.hydra.sweeper)
    if not sweeper["_target_"].endswith(".BasicSweeper"):
        raise InputError(f"hydra/sweeper must be basic, not {sweeper['_target_']}")
    task_overrides: Any = OmegaConf.to_container(config.hydra.overrides.task)
    plan, owners = [], dict[Path, Job]()
    for index, overrides in enumerate(expand_sweep(sweeper["params"], task_overrides, context.config_loader)):
        job_config = context.config_loader.load_sweep_config(config, overrides)
        if job_config.study:
            raise InputError("a study cannot be swept; run it without -m")
        with open_dict(job_config):
            job_config.hydra.job.id = job_config.hydra.job.num = index
        with use_hydra_config(job_config):
            subdirectory = str(job_config.hydra.sweep.subdir)
        displayed = {key: value for key, value in format_overrides(overrides).items() if key != "overwrite"}
        job, job_path = Job(index, displayed, subdirectory, None), path / subdirectory
        owner = owners.setdefault(job_path.resolve(), job)
        differing_keys = {key for key, _ in owner.overrides.items() ^ displayed.items()}
        if job_path.resolve() == path.resolve() or not differing_keys <= set(provenance.EXECUTION_KEYS):
            raise InputError(f"hydra.sweep.subdir must give each job its own directory, but {job_path} is shared")
        plan.append(PlannedJob(job, job_path, overrides, job_config))
    if not plan:
        raise InputError("the sweep has no jobs, because a swept range or glob is empty")
    return plan


def _check_job(planned: PlannedJob, datasets: dict[str, dpmm.datasets.Dataset]) -> PlannedJob:
    """Raise if the job may not write its directory, and otherwise record whether it has finished.

    `datasets` caches the data that were loaded last. Data are loaded only for a directory that exists.
    """
    if not planned.path.exists():
        return planned
    directory = OutputDirectory(planned.path, list_input_paths({"dataset": planned.config.dataset}))
    directory.check_writable(JOB_FILES)
    try:
        run = _create_run(planned, datasets)
    except USER_ERRORS:
        return planned  # the job fails in the same way, and records the error
    if not run.check_directory(directory):
        return planned
    is_complete = set(directory.list_files()) >= {*RESULT_FILES, *run.figure_files} and not directory.list_checkpoints()
    return replace(planned, job=replace(planned.job, fingerprint=run.record["fingerprint"]), is_complete=is_complete)


def _check_any_job_valid(plan: list[PlannedJob], datasets: dict[str, dpmm.datasets.Dataset]) -> None:
    """Raise the first job's error if every job is invalid, so that such a sweep replaces no earlier results."""
    errors = []
    for planned in plan:
        try:
            _create_run(planned, datasets)
        except USER_ERRORS as error:
            errors.append(error)
        else:
            return
    raise errors[0]


def _create_run(planned: PlannedJob, datasets: dict[str, dpmm.datasets.Dataset]) -> Run:
    with use_hydra_config(planned.config):
        settings = resolve_settings(planned.config)
    if (key := json.dumps(settings["dataset"], sort_keys=True)) not in datasets:
        datasets.clear()
        datasets[key] = load_data(settings)
    return Run(settings, datasets[key])


def _launch_jobs(
    launcher: JobLauncher, plan: list[PlannedJob], path: Path, sweep_id: str, max_batch_size: int | None
) -> None:
    for planned in plan:
        if planned.is_complete:
            log_completion(planned.job.title, planned.path, was_finished=True)
    pending = [planned for planned in plan if not planned.is_complete]
    batch_size = max_batch_size if max_batch_size and max_batch_size > 0 else len(plan)
    for batch in batched(pending, batch_size, strict=False):
        reports = launcher.launch([_build_job_overrides(planned, path) for planned in batch])
        for batch_index, report in reports.items():
            planned = batch[batch_index]
            job = update_status(planned.job, path, sweep_id)
            if job.status == Status.PLANNED or job.error == INTERRUPTED_ERROR:
                with open_output_directory(planned.path, wait=True) as directory:
                    write_job_record(directory, sweep_id, None, report)
            job = update_status(planned.job, path, sweep_id)
            if job.status == Status.FAILED:  # a submitit job's own messages go to its log file
                print(f"{job.title} FAILED: {job.error}", file=sys.stderr)


def _build_job_overrides(planned: PlannedJob, path: Path) -> list[str]:
    values = {
        "hydra.sweep.dir": str(path),
        "hydra.sweep.subdir": str(planned.job.directory),
        f"++hydra.job.env_set.{TITLE_VARIABLE}": planned.job.title,
    }
    return [*planned.overrides, *(f"{key}={quote_text(value)}" for key, value in values.items())]


def _log_omitted_jobs(path: Path, plan: list[PlannedJob]) -> None:
    directories = {planned.job.directory for planned in plan}
    if count := sum(job.status == Status.FINISHED and job.directory not in directories for job in read_jobs(path)):
        print(f"{count} finished job(s) of the previous command keep their directories, but are not in the summary.")
