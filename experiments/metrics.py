"""The metrics of a run. All are deterministic given its settings and data."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from hydra.core.utils import env_override
lazy from scipy.stats import contingency, entropy

import dpmm

from .json_files import check_record, read_json

MIN_HOLDOUT_ROWS = 10
MIN_REFIT_DRAWS, MAX_REFIT_DRAWS, REFIT_LABELS, MAX_REFIT_WARMUP = 100, 1000, 1_000_000, 500


def compute_fit_metrics(posterior: dpmm.Posterior, data: dpmm.datasets.Dataset) -> dict[str, Any]:
    """Return the posterior summaries, the diagnostics and, for labeled data, the ARI and NMI."""
    partition, diagnostics, trace = posterior.partition(), posterior.diagnostics(), posterior.trace
    metrics = {
        "n_rows": len(data),
        "n_columns": len(posterior.columns),
        "n_clusters": int(partition.max()) + 1,
        "n_clusters_probability": _get_count_probability(posterior, int(partition.max()) + 1),
        "mean_n_clusters": trace["n_clusters"].mean(),
        "n_clusters_pmf": posterior.n_clusters_pmf(),
        "mean_entropy": trace["entropy"].mean(),
        "median_alpha": np.median(trace["alpha"]),
        "converged": diagnostics.converged,
        "density_converged": diagnostics.converged_by_output["density"],
        "clusters_converged": diagnostics.converged_by_output["clusters"],
        "rhat": diagnostics.largest_rhat,
        "ess": diagnostics.least_ess,
        "chain_agreement": diagnostics.agreement,
    }
    if data.labels is not None and (is_labeled := find_labeled_rows(data.labels)).any():
        # Integer codes, because a fixed-width string array would pad every label to the length of the longest.
        classes, clusters = np.unique(data.labels[is_labeled], return_inverse=True)[1], partition[is_labeled]
        metrics |= {
            "ari": dpmm.adjusted_rand_index(classes, clusters),
            "nmi": compute_normalized_mutual_information(classes, clusters),
        }
    return metrics


def find_labeled_rows(labels: Any) -> Any:
    """Return a mask of the labels that are not None, empty or NaN."""
    return np.array([label not in (None, "") and label == label for label in labels.tolist()])


def compute_heldout_log_density(
    data: dpmm.datasets.Dataset, posterior: dpmm.Posterior, arguments: dict[str, Any], fraction: float
) -> float:
    """Refit without a random `fraction` of the rows, and return their mean log predictive density.

    The split depends only on the seed and the row count. Each of the rows that a weight stands for is split separately.
    """
    weights = np.ones(len(data), int) if posterior.sample_weight is None else posterior.sample_weight
    if (total := int(weights.sum())) < MIN_HOLDOUT_ROWS:
        return np.nan
    rng, test_count = np.random.default_rng(arguments["seed"]), np.clip(round(fraction * total), 1, total - 1)
    positions = rng.choice(total, test_count, replace=False)
    test_weights = np.bincount(np.searchsorted(np.cumsum(weights), positions, "right"), minlength=len(data))
    # A mean over rows and draws converges long before any one row's density, so the refit is short.
    lengths = {
        "draws": min(posterior.draws, int(np.clip(REFIT_LABELS / len(data), MIN_REFIT_DRAWS, MAX_REFIT_DRAWS))),
        "warmup": min(posterior.warmup, MAX_REFIT_WARMUP),
        "thin": 1,
    }
    if arguments.get("max_seconds") is None and (arguments["warmup"], arguments["thin"]) != (None, None):
        lengths |= {"warmup": posterior.warmup, "thin": posterior.thin}
    arguments = arguments | lengths | {"max_seconds": None, "sample_weight": weights - test_weights}
    # A resumed run keeps its checkpoint's instruction set, and provenance.json records only that one.
    with (
        env_override({"DPMM_ISA": posterior.instruction_set}),
        warnings.catch_warnings(action="ignore", category=dpmm.ConvergenceWarning),
    ):
        refit = dpmm.sample(data, **arguments)
    if refit.columns != posterior.columns:
        return np.nan
    return average_rows(refit.logpdf(data.X[test_weights > 0]), test_weights[test_weights > 0])


def average_rows(values: Any, weights: Any) -> float:
    """Return the weighted mean. A row of weight 0 is ignored, even if its value is infinite."""
    return float(np.average(values if weights is None else np.where(weights, values, 0), weights=weights))


def compute_normalized_mutual_information(first: Any, second: Any) -> float:
    """Return the mutual information of two labelings, divided by the arithmetic mean of their entropies."""
    table = contingency.crosstab(first, second).count
    entropy_sum = entropy(table.sum(axis=0)) + entropy(table.sum(axis=1))
    return float(max(2 - 2 * entropy(table.ravel()) / entropy_sum, 0)) if entropy_sum else 1.0


def read_metrics(path: Path) -> dict[str, Any]:
    """Read and validate a metrics.json file."""
    metrics = check_record(path, read_json(path), converged=bool, mean_n_clusters=float)
    scalar_keys = metrics.keys() - {"n_clusters_pmf"}
    return check_record(path, metrics, **dict.fromkeys(scalar_keys, int | float | None))


def _get_count_probability(posterior: dpmm.Posterior, cluster_count: int) -> float:
    return float(posterior.build_hierarchy().n_clusters_pmf[cluster_count - 1 : cluster_count].sum())
