"""Wall time of `dpmm.sample(X).partition()` against scikit-learn's variational fit, on all cores."""

import time
import warnings
from argparse import Namespace
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

import dpmm
from dpmm.datasets import Dataset

from ..metrics import find_labeled_rows
from . import peers, workloads
from .isolation import run_isolated

HEADER = ["Data", "Method", "Seconds", "Sweeps", "Clusters", "ARI", "ARI unmerged", "Ideal ARI", "Converged"]
HEADER += ["ARI of two seeds", "Peak MB"]
MAX_VARIATIONAL_ROWS = 50_000
TRUNCATION_LEVEL = 20


class Result(NamedTuple):
    seconds: float
    iteration_count: int
    labels: np.ndarray
    converged_outputs: str
    component_labels: np.ndarray | None = None


def run_benchmark(options: Namespace) -> Iterator[list[Any]]:
    for data in workloads.load_workloads(options, ["line", "plane", "six", "ten", "wide", "large"]):
        methods = {"dpmm": _time_dpmm}
        if find_spec("sklearn") and len(data) <= MAX_VARIATIONAL_ROWS:
            methods["scikit-learn"] = _time_variational
        is_simulated = data.name in workloads.SHAPES
        ideal_labels = workloads.compute_group_log_densities(data).argmax(axis=1) if is_simulated else None
        for name, method in methods.items():
            result, megabytes = run_isolated(method, data, options.seed)
            agreement = np.nan
            if name == "dpmm" and not is_simulated:
                other_labels = run_isolated(method, data, options.seed + 1)[0].labels
                agreement = dpmm.adjusted_rand_index(result.labels, other_labels)
            scores = [_score_labels(data, labels) for labels in (result.labels, result.component_labels, ideal_labels)]
            summary = [result.seconds, result.iteration_count, len(np.unique(result.labels))]
            yield [data.name, name, *summary, *scores, result.converged_outputs, agreement, round(megabytes)]


def _score_labels(data: Dataset, labels: np.ndarray | None) -> float:
    if data.labels is None or labels is None:
        return np.nan
    is_labeled = find_labeled_rows(data.labels)
    return dpmm.adjusted_rand_index(data.labels[is_labeled], labels[is_labeled])


def _time_dpmm(data: Dataset, seed: int) -> Result:
    import arviz_stats.base  # noqa: F401 (imports are not timed, for either method)

    start = time.perf_counter()
    with warnings.catch_warnings(record=True, action="always"):  # so that the verdict is computed, and timed
        posterior = dpmm.sample(data.X, seed=seed, progress=False)
    labels = posterior.partition()
    seconds, sweep_count = time.perf_counter() - start, posterior.warmup + posterior.draws * posterior.thin
    outputs = [name for name, is_converged in posterior.diagnostics().converged_by_output.items() if is_converged]
    component_labels = posterior.partition(merge=False) if data.name in workloads.SHAPES else None
    return Result(seconds, sweep_count, labels, ", ".join(outputs) or "no", component_labels)


def _time_variational(data: Dataset, seed: int) -> Result:
    import sklearn.mixture  # noqa: F401

    start, rows = time.perf_counter(), stats.zscore(data.X)
    mixture = peers.fit_variational_mixture(rows, TRUNCATION_LEVEL, seed)
    labels = mixture.predict(rows)
    return Result(time.perf_counter() - start, mixture.n_iter_, labels, "yes" if mixture.converged_ else "no")
