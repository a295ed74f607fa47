"""A sweep's plan, its jobs' records, and the status that follows from them."""

from collections import Counter
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import Any

from . import legacy, provenance
from .json_files import check_record, read_json, read_versioned_json
from .locking import is_locked
from .metrics import read_metrics
from .output_directory import OutputDirectory
from .replacement import JOB_FILE, METRICS_FILE, SWEEP_FILE
from .runs import TIMINGS_FILE

FORMAT_VERSION = 2
# The error that a job records when it starts. It remains if the job's process is killed.
INTERRUPTED_ERROR = "it was stopped before it finished"


class Status(StrEnum):
    FINISHED = "finished"
    FAILED = "failed"
    RUNNING = "running"
    PLANNED = "planned"  # not started, or waiting to be requeued


@dataclass(frozen=True)
class Job:
    index: int
    overrides: dict[str, str]
    directory: str | None  # relative to the sweep's; None if a format-1 sweep never started the job
    fingerprint: str | None  # of the job's run, if it had finished before this sweep started
    status: Status = Status.PLANNED
    error: str = ""
    metrics: dict[str, Any] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return f"Job {self.index} ({' '.join(f'{key}={value}' for key, value in self.overrides.items())})"


def write_plan(directory: OutputDirectory, sweep_id: str, jobs: list[Job]) -> None:
    entries = [
        {"index": job.index, "overrides": job.overrides, "directory": job.directory, "fingerprint": job.fingerprint}
        for job in jobs
    ]
    directory.write_json(SWEEP_FILE, {"format_version": FORMAT_VERSION, "id": sweep_id, "jobs": entries})


def write_job_record(directory: OutputDirectory, sweep_id: str, fingerprint: str | None, error: str) -> None:
    """Record an attempt by the sweep `sweep_id`. `error` applies unless the run `fingerprint` has finished."""
    directory.write_json(JOB_FILE, {"sweep_id": sweep_id, "fingerprint": fingerprint, "error": error})


def read_jobs(path: Path) -> list[Job]:
    """Return the jobs of the latest sweep into `path`, each with its current status."""
    if read_versioned_json(path / SWEEP_FILE, FORMAT_VERSION)["format_version"] == 1:
        sweep_id = read_versioned_json(path / SWEEP_FILE, 1, mark=str)["mark"]
        entries = legacy.read_sweep_jobs(path)
    else:
        plan = read_versioned_json(path / SWEEP_FILE, FORMAT_VERSION, id=str, jobs=list)
        sweep_id, entries = plan["id"], plan["jobs"]
    for entry in entries:
        check_record(path / SWEEP_FILE, entry, index=int, overrides=dict, directory=str | None, fingerprint=str | None)
        check_record(path / SWEEP_FILE, entry["overrides"], **dict.fromkeys(entry["overrides"], str))
    jobs = [Job(each["index"], each["overrides"], each["directory"], each["fingerprint"]) for each in entries]
    return [update_status(job, path, sweep_id) for job in jobs]


def update_status(job: Job, sweep_path: Path, sweep_id: str) -> Job:
    if job.directory is None:
        return job
    path = sweep_path / job.directory
    # Test the lock before and after reading, or a job that starts or ends in between would be reported as failed.
    was_locked = is_locked(path)
    record = check_record(path / JOB_FILE, read_json(path / JOB_FILE), error=str) if (path / JOB_FILE).exists() else {}
    if record.get("sweep_id", record.get("mark")) != sweep_id:
        record = {}
    fingerprint = record.get("fingerprint", job.fingerprint)
    has_results = all((path / name).exists() for name in (METRICS_FILE, TIMINGS_FILE, provenance.PROVENANCE_FILE))
    if fingerprint and has_results and provenance.read_record(path)["fingerprint"] == fingerprint:
        timings = check_record(path / TIMINGS_FILE, read_json(path / TIMINGS_FILE), ess_per_second=float | None)
        metrics = read_metrics(path / METRICS_FILE) | timings
        return replace(job, status=Status.FINISHED, metrics=metrics)
    if was_locked or is_locked(path):
        return replace(job, status=Status.RUNNING)
    if record:
        return replace(job, status=Status.FAILED, error=record["error"] or "its results were removed or replaced")
    return job


def format_counts(jobs: list[Job]) -> str:
    counts = Counter(job.status for job in jobs)
    others = [f"{counts[status]} {status}" for status in Status if counts[status] and status != Status.FINISHED]
    return ", ".join([f"{counts[Status.FINISHED]} of {len(jobs)} jobs finished", *others])
