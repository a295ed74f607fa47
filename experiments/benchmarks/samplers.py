"""Each sampler against the compiled baselines: CPU time of one chain on one thread, under one fixed prior."""

import time
from argparse import Namespace
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

import dpmm
from dpmm.datasets import Dataset

from ..studies.mixing import estimate_autocorrelation_time
from . import peers, workloads
from .isolation import run_isolated

HEADER = ["Data", "Sampler", "Sweeps", "ns/row/sweep", "Mean K", "ESS of K", "ESS/s", "Right after (s)", "Peak MB"]
DPMM_SAMPLERS: dict[str, Any] = {
    "Default": None,
    "Collapsed sweep": dpmm.Collapsed(split_merge=0),
    "Algorithm 8": dpmm.Algorithm8(3, split_merge=0),
    "Algorithm 8, reuse": dpmm.Algorithm8(3, reuse=True, split_merge=0),
    "Slice sweep": dpmm.Slice(split_merge=0),
}
MAX_BAYESM_ROWS = 10_000  # its cost per row grows with n
MAX_PEER_LABELS = 30_000_000
ARI_MARGIN = 0.05


class ChainResult(NamedTuple):
    seconds: float
    cluster_counts: np.ndarray  # K at each sweep
    labels_by_sweep: dict[int, np.ndarray]  # at geometrically spaced sweeps


def run_benchmark(options: Namespace) -> Iterator[list[Any]]:
    installed = [name for name, (package, _) in peers.R_SAMPLERS.items() if peers.has_r_package(package)]
    for data in workloads.load_workloads(options, ["faithful", "line", "plane", "ten", "large", "wide"]):
        for name in [*DPMM_SAMPLERS, *installed]:
            if name == "bayesm" and len(data) > MAX_BAYESM_ROWS:
                continue
            chain, megabytes = run_isolated(_run_for_duration, options.seconds, name, data, options.seed)
            sweeps, retained_counts = len(chain.cluster_counts), chain.cluster_counts[len(chain.cluster_counts) // 5 :]
            ess = (
                len(retained_counts) / estimate_autocorrelation_time(retained_counts[None]).mean
                if np.ptp(retained_counts) and sweeps > 50
                else np.nan
            )
            seconds_per_sweep = chain.seconds / sweeps
            recovery_seconds = None
            if name == "Default" or name not in DPMM_SAMPLERS:
                recovery_sweep = _find_recovery_sweep(data, chain.labels_by_sweep)
                recovery_seconds = recovery_sweep * seconds_per_sweep
                if name == "Default" and recovery_sweep > 0:  # rerun, to include the full initialization time
                    recovery_seconds = _run_dpmm(name, data, int(recovery_sweep), options.seed).seconds
            ess_per_second = ess / (len(retained_counts) * seconds_per_sweep)
            nanoseconds = 1e9 * seconds_per_sweep / len(data)
            yield [
                data.name,
                name,
                sweeps,
                nanoseconds,
                retained_counts.mean(),
                ess,
                ess_per_second,
                recovery_seconds,
                round(megabytes),
            ]


def _run_for_duration(seconds: float, name: str, data: Dataset, seed: int) -> ChainResult:
    sweeps, max_sweeps = 4, 10**6 if name in DPMM_SAMPLERS else MAX_PEER_LABELS // len(data)
    while True:
        chain = (_run_dpmm if name in DPMM_SAMPLERS else _run_peer)(name, data, sweeps, seed)
        if (chain.seconds > seconds / 2 and sweeps > 4) or sweeps >= max_sweeps:
            return chain
        sweeps = int(np.clip(sweeps * seconds / max(chain.seconds, 1e-3), sweeps + 1, min(30 * sweeps, max_sweeps)))


def _run_dpmm(name: str, data: Dataset, sweeps: int, seed: int) -> ChainResult:
    """Run one chain. Samplers without split–merge moves start from the true labels, because their burn-in is long."""
    X, sampler = data.X, DPMM_SAMPLERS[name]
    hyperparameters = {"mean": X.mean(axis=0), "dof": X.shape[1] + 2, "covariance": 1 / (X.shape[1] + 2)}
    prior: Any = dpmm.NormalWishart(kappa=0.01, **hyperparameters)
    if isinstance(sampler, dpmm.Algorithm8):
        prior = dpmm.IndependentNormalWishart(mean_covariance=np.atleast_2d(np.cov(X.T)), **hyperparameters)
    settings: dict[str, Any] = {"warmup": 0, "chains": 1, "threads": 1, "seed": seed, "progress": False}
    settings["init"] = None if name == "Default" else data.labels
    start = time.process_time()
    posterior = dpmm.sample(X, prior, dpmm.DirichletProcess(1), sampler, draws=sweeps, **settings)
    seconds = time.process_time() - start
    return ChainResult(
        seconds, posterior.trace["n_clusters"][0], _subsample_labels(posterior.labels[0], posterior.label_draws)
    )


def _run_peer(name: str, data: Dataset, sweeps: int, seed: int) -> ChainResult:
    seconds, labels = peers.run_in_r(name, data.X, sweeps, seed)
    cluster_counts = np.array([np.count_nonzero(np.bincount(each)) for each in labels])
    return ChainResult(seconds, cluster_counts, _subsample_labels(labels, np.arange(sweeps)))


def _subsample_labels(labels: np.ndarray, draw_indices: np.ndarray) -> dict[int, np.ndarray]:
    return {draw_indices[k] + 1: labels[k] for k in np.unique(np.geomspace(1, len(labels), 60).astype(int)) - 1}


def _find_recovery_sweep(data: Dataset, labels_by_sweep: dict[int, np.ndarray]) -> float:
    """Return the first sweep whose ARI is within ARI_MARGIN of a draw under the true components, or NaN."""
    if data.labels is None:
        return np.nan
    scores = workloads.compute_group_log_densities(data)
    oracle_labels = np.argmax(scores + np.random.default_rng(0).gumbel(size=scores.shape), axis=1)
    min_ari = dpmm.adjusted_rand_index(data.labels, oracle_labels) - ARI_MARGIN
    sweeps = (
        sweep for sweep, each in labels_by_sweep.items() if dpmm.adjusted_rand_index(data.labels, each) >= min_ari
    )
    return next(sweeps, np.nan)
