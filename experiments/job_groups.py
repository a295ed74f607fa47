"""Grouping a sweep's jobs by their overrides, and averaging a metric over a group."""

from collections import defaultdict

from .estimates import Estimate
from .sweep_records import Job


def list_keys(jobs: list[Job]) -> list[str]:
    return list(dict.fromkeys(key for job in jobs for key in job.overrides))


def list_swept_keys(jobs: list[Job]) -> list[str]:
    return [key for key in list_keys(jobs) if len({job.overrides.get(key) for job in jobs}) > 1]


def group_jobs(jobs: list[Job], keys: list[str]) -> dict[tuple[str, ...], list[Job]]:
    groups = defaultdict(list)
    for job in jobs:
        groups[tuple(job.overrides.get(key, "") for key in keys)].append(job)
    return groups


def estimate_mean(jobs: list[Job], name: str) -> Estimate:
    return Estimate.from_samples([job.metrics[name] for job in jobs if job.metrics.get(name) is not None])
