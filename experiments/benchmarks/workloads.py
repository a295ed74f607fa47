"""The data sets of the speed benchmarks."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import stats

import dpmm
from dpmm.datasets import Dataset

# Rows, columns and groups.
SHAPES = {
    "line": (2_000, 1, 3),
    "plane": (10_000, 2, 5),
    "six": (12_000, 3, 6),
    "ten": (10_000, 10, 10),
    "large": (100_000, 2, 10),
    "wide": (5_000, 32, 8),
    "million": (1_000_000, 10, 10),
}
ITEMS_SHAPE = 1_000_000, 20, 10  # of the workload "items", whose columns are binary
QUICK_ROW_COUNT = 200


def generate_random_groups(n: int, d: int, k: int, seed: int = 0) -> Dataset:
    """Return near-spherical Gaussian groups with independent normal means. In low dimensions, some overlap."""
    centered = dpmm.datasets.groups(n, d, k, separation=0, seed=seed)
    means = stats.norm(scale=6 if d <= 2 else 3).rvs((k, d), np.random.default_rng([seed, 1]))
    return replace(centered, X=centered.X + means[centered.labels])


def generate_binary_items(n: int, d: int, k: int, seed: int = 0) -> Dataset:
    """Return latent classes in each of which an item is 1 with probability 0.1 or 0.9."""
    rng = np.random.default_rng(seed)
    labels, probabilities = rng.integers(k, size=n), rng.choice([0.1, 0.9], (k, d))
    return Dataset(
        "items", (rng.random((n, d)) < probabilities[labels]) * 1.0, tuple(f"x{j + 1}" for j in range(d)), labels
    )


def load_workloads(options: Namespace, default_names: Sequence[str]) -> Iterator[Dataset]:
    return (load_workload(name, options) for name in options.data or default_names)


def load_workload(name: str, options: Namespace) -> Dataset:
    if name == "faithful":
        data = dpmm.datasets.faithful()
        data = replace(data, X=stats.zscore(data.X))
    elif name in SHAPES:
        n, d, k = SHAPES[name]
        data = generate_random_groups(QUICK_ROW_COUNT if options.quick else n, d, k, options.seed)
    elif name == "items":
        n, d, k = ITEMS_SHAPE
        data = generate_binary_items(QUICK_ROW_COUNT if options.quick else n, d, k, options.seed)
    else:
        try:
            data = dpmm.read_table(name, label="label")
        except dpmm.InputError:  # any cause other than the absence of that column is raised again
            data = dpmm.read_table(name)
    return replace(data, name=Path(name).stem)


def compute_group_log_densities(data: Dataset) -> np.ndarray:
    """Return the (rows, groups) log joint densities, up to a constant, under Gaussians fitted to the true groups."""
    groups = [data.X[data.labels == label] for label in np.unique(np.asarray(data.labels))]
    gaussians = [stats.multivariate_normal(rows.mean(axis=0), np.cov(rows.T), allow_singular=True) for rows in groups]
    return np.transpose([each.logpdf(data.X) for each in gaussians]) + np.log([len(rows) for rows in groups])
