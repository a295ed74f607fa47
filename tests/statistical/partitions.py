"""Set partitions and their prior probabilities, each of the form V(number of clusters) × ∏ w(cluster size)."""

from functools import cache

import numpy as np
from scipy.special import logsumexp

from .importance_sampling import make_scalar_distribution

MAX_COMPONENTS = 200


@cache
def enumerate_partitions(n):
    """Return labels, one row for each set partition of n items."""
    partitions = [[0]]
    for _ in range(n - 1):
        partitions = [[*labels, label] for labels in partitions for label in range(max(labels) + 2)]
    return np.array(partitions)


def sum_by_cluster(labels, values):
    """Return the sum of `values` over the items with each label."""
    return (labels[:, None, :] == np.arange(labels.shape[1])[:, None]) @ values


def compute_alpha_quadrature(process):
    """Return nodes and weights of the trapezoid rule in log α, or the single node of a fixed α."""
    if not process.learned_names:
        return np.array([process["alpha"]], dtype=float), np.ones(1)
    alpha = np.exp(np.arange(-20, 40, 0.25))
    return alpha, 0.25 * alpha * make_scalar_distribution(process["alpha"]).pdf(alpha)


def compute_joint_prior(process, n):
    """Return the joint prior mass of each partition (rows) and each node of α (columns)."""
    alpha, weights = compute_alpha_quadrature(process)
    log_v, log_w = compute_log_factors(process, n, alpha)
    sizes = sum_by_cluster(enumerate_partitions(n), np.ones(n, dtype=int))
    return weights * np.exp(log_v[np.count_nonzero(sizes, axis=1)] + log_w[sizes].sum(axis=1))


def compute_log_factors(process, n, alpha):
    """Return log V(k) and log w(m) for k, m = 0..n (rows) at each α (columns), with w(0) = 1."""
    match process.name:
        case "DirichletProcess" | "PitmanYor":
            discount = process.arguments.get("discount", 0)
            log_v = compute_log_products(alpha, discount, n) - compute_log_products(alpha, 1, n)[n]
            log_w = compute_log_products(np.full_like(alpha, 1 - discount), 1, n - 1)
            return log_v, np.vstack([np.zeros_like(alpha), log_w])
        case "FiniteDirichlet":
            return compute_symmetric_dirichlet_factors(
                n, alpha / process["components"], np.array([process["components"]]), 0
            )
        case "MixtureOfFiniteMixtures":
            components = np.arange(1, MAX_COMPONENTS)
            return compute_symmetric_dirichlet_factors(
                n, alpha, components, process["components"].logpmf(components)[:, None]
            )


def compute_symmetric_dirichlet_factors(n, gamma, components, log_pmf):
    labellings = compute_log_products(components, -1, n)[..., None]
    normaliser = compute_log_products(np.outer(components, gamma), 1, n)[n]
    return logsumexp(log_pmf + labellings - normaliser, axis=1), compute_log_products(gamma, 1, n)


def compute_log_products(first, step, n):
    """Return the log of first × (first + step) × .., with 0, 1, .., n factors."""
    factors = np.maximum(np.add.outer(step * np.arange(n), first), 0)
    with np.errstate(divide="ignore"):
        return np.insert(np.log(factors).cumsum(axis=0), 0, 0, axis=0)
