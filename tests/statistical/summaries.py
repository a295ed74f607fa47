"""The functions of a draw whose posterior means are compared. Each returns its values along the last axis.

All are invariant to label switching. Boolean summaries are indicators, whose means the harness treats as probabilities.
"""

import numpy as np


def count_cluster_sizes(labels):
    """Return the number of rows with each label, including unused labels."""
    draws = labels.reshape(-1, labels.shape[-1])
    label_count = int(draws.max()) + 1
    bins = draws + label_count * np.arange(len(draws))[:, None]
    return np.bincount(bins.ravel(), minlength=label_count * len(draws)).reshape(*labels.shape[:-1], label_count)


def compute_size_terms(n):
    """Return the contribution of a cluster of size 0..n to the singleton count and to the sum of squared sizes."""
    size = np.arange(n + 1)
    return np.column_stack([size == 1, size**2])


def count_clusters(labels):
    return 1 + np.count_nonzero(np.diff(np.sort(labels)), axis=-1)


def summarise_cluster_count(k, n):
    return {"K": k[..., None], "P(K)": k[..., None] == np.arange(1, n + 1)}


def compute_coclustering(labels):
    """Return the co-clustering indicator of each pair of rows (0, 1), (0, 2), .., (1, 2), ..."""
    first, second = np.triu_indices(labels.shape[-1], 1)
    return labels[..., first] == labels[..., second]


def encode_partition(pairs):
    """Return a unique integer for each set partition, from the output of `compute_coclustering`."""
    return pairs @ 2 ** np.arange(pairs.shape[-1])


def summarise_hyperparameter(name, draws):
    """Return bounded transforms of `draws`, since moments may not exist under a heavy-tailed hyperprior."""
    if draws.ndim == 3:
        variances = np.diagonal(draws, axis1=1, axis2=2)
        i, j = np.triu_indices(draws.shape[1], 1)
        coordinates = np.hstack([np.log(variances), draws[:, i, j] / np.sqrt(variances[:, i] * variances[:, j])])
    else:
        coordinates = (draws if name == "mean" and draws.ndim == 2 else np.log(draws)).reshape(len(draws), -1)
    bounded = np.arctan(coordinates)
    return np.hstack([bounded, bounded**2])
