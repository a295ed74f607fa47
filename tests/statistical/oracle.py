"""Exact posteriors: by enumeration, as a product over independent blocks, or by a recursion over counts."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import gammaln

from . import summaries
from .importance_sampling import draw_batches, repeat_rows
from .marginals import compute_log_marginals, compute_pattern_marginals
from .partitions import (
    compute_alpha_quadrature,
    compute_joint_prior,
    compute_log_factors,
    enumerate_partitions,
    sum_by_cluster,
)
from .problem import Problem

MONITORED_PARTITION_COUNT = 40


@dataclass
class Estimate:
    value: np.ndarray
    error: np.ndarray | float = 0.0
    replicates: float = np.inf

    @classmethod
    def from_ratio(cls, totals, weights):
        """Σ totals / Σ weights over independent replicates, with its standard error."""
        value = np.sum(totals, axis=0) / np.sum(weights)
        if len(weights) == 1:
            return cls(value)
        residuals = (totals - np.outer(weights, value)) / np.mean(weights)
        return cls(value, residuals.std(axis=0, ddof=1) / np.sqrt(len(weights)), len(weights))


@dataclass(frozen=True)
class Target:
    problem: Problem
    summarise: Callable  # from labels to named summaries
    means: dict  # an Estimate for each summary, each learned hyperparameter, and "density" at the new rows

    replace = replace


@cache
def enumerate_posterior(problem):
    """Sum over every set partition of a small table."""
    if shared_names := set(problem.prior.learned_names) & set(problem.process.learned_names):
        raise ValueError(f"prior and process both learn {sorted(shared_names)}, so their traces would share a name")
    n, weights = len(repeat_rows(problem)), problem.sample_weight or [1] * len(problem.rows)
    partitions = enumerate_partitions(n)[:, np.cumsum(weights) - weights]  # of each given row's first copy
    joint_prior = compute_joint_prior(problem.process, n)
    prior = joint_prior.sum(axis=1)
    prior_with_new_row = compute_joint_prior(problem.process, n + 1).sum(axis=1) if len(problem.new_rows) else None
    alpha_summaries = summaries.summarise_hyperparameter("alpha", compute_alpha_quadrature(problem.process)[0])

    masses, totals = [], []
    for batch in draw_batches(problem):
        likelihood, with_new_rows = compute_likelihoods(problem, batch)
        masses.append(prior * likelihood.mean(axis=0))
        weights = likelihood @ prior / len(likelihood)
        total = {
            name: weights @ summaries.summarise_hyperparameter(name, draws) for name, draws in batch.traces.items()
        }
        if problem.process.learned_names:
            total["alpha"] = likelihood.mean(axis=0) @ joint_prior @ alpha_summaries
        if with_new_rows:
            total["density"] = [extended.mean(axis=0) @ prior_with_new_row for extended in with_new_rows]
        totals.append(total)

    most_probable = partitions[np.argsort(-np.sum(masses, axis=0))[:MONITORED_PARTITION_COUNT]]
    monitored_codes = summaries.encode_partition(summaries.compute_coclustering(most_probable))

    def summarise(labels):
        pairs = summaries.compute_coclustering(labels)
        partition = summaries.encode_partition(pairs)[..., None] == monitored_codes
        return summaries.summarise_cluster_count(summaries.count_clusters(labels), n) | {
            "coclustering": pairs,
            "partition": partition,
        }

    sums = {name: np.array(masses) @ values for name, values in summarise(partitions).items()}
    sums |= {name: np.array([total[name] for total in totals]) for name in totals[0]}
    evidence = np.sum(masses, axis=1)
    return Target(problem, summarise, {name: Estimate.from_ratio(value, evidence) for name, value in sums.items()})


def get_log_marginal(problem):
    log_marginal = problem.log_marginal or partial(compute_log_marginals, problem.prior.name)
    if not problem.point_masses:
        return log_marginal
    # As documented, the prior is worth one row per pattern, and is centred on their counts plus one half.
    cells = problem.rows[:, list(problem.point_masses)]
    is_mass = cells[~np.isnan(cells).any(axis=1)] == list(problem.point_masses.values())
    counts = np.bincount(is_mass @ 2 ** np.arange(cells.shape[1])[::-1], minlength=2 ** cells.shape[1]) + 0.5
    return lambda hyperparameters, rows, members: (
        log_marginal(hyperparameters, rows[..., :-1], members)
        + compute_pattern_marginals(len(counts) * counts / counts.sum(), rows[..., -1], members)
    )


def compute_likelihoods(problem, batch):
    """Return weighted likelihoods of shape (draws, partitions): for the data, and with each new row appended."""
    n, log_marginal = batch.rows.shape[1], get_log_marginal(problem)
    # Row b holds the members of the subset with bit mask b. The highest bit is the new row.
    members = (np.arange(2 ** (n + 1))[:, None] >> np.arange(n + 1)) & 1
    log_marginals = log_marginal(batch.hyperparameters, batch.rows, members[1 : 2**n, :n])
    log_marginals = np.insert(log_marginals, 0, 0, axis=1)

    def multiply_over_clusters(subsets, n, log_weight):
        masks = sum_by_cluster(enumerate_partitions(n), 2 ** np.arange(n))
        return np.exp(sum(subsets[:, mask] for mask in masks.T) + log_weight[:, None])

    with_new_rows = []
    for row, log_weight in batch.new_rows:
        new_row_log_marginals = log_marginal(batch.hyperparameters, concatenate_draws(batch.rows, row), members[2**n :])
        with_new_rows.append(
            multiply_over_clusters(
                concatenate_draws(log_marginals, new_row_log_marginals), n + 1, batch.log_weight + log_weight
            )
        )
    return multiply_over_clusters(log_marginals, n, batch.log_weight), with_new_rows


def concatenate_draws(*arrays):
    """Concatenate along the second axis, broadcasting a draw axis of length one."""
    draws = max(map(len, arrays))
    return np.concatenate([np.broadcast_to(array, (draws, *array.shape[1:])) for array in arrays], axis=1)


@cache
def factorise_posterior(problem, block_size):
    """Return the target for well-separated blocks of consecutive rows, under a Dirichlet process with fixed parameters.

    Given that no cluster spans two blocks, they are exactly independent. The target gives that event probability 1, so
    blocks that are too close make a check fail, and cannot make it pass.
    """
    n, d = problem.rows.shape
    blocks = [enumerate_posterior(problem.replace(rows=rows)).means for rows in problem.rows.reshape(-1, block_size, d)]
    pmf = np.ones(1)
    for block in blocks:
        pmf = np.convolve(pmf, [0, *block["P(K)"].value])

    def summarise(labels):
        by_block = labels.reshape(*labels.shape[:-1], -1, block_size)
        k = summaries.count_clusters(labels)
        return summaries.summarise_cluster_count(k, n) | {
            "coclustering": summaries.compute_coclustering(by_block).reshape(*k.shape, -1),
            "spanning": (summaries.count_clusters(by_block).sum(axis=-1) != k)[..., None],
        }

    coclustering = np.concatenate([block["coclustering"].value for block in blocks])
    return make_exact_target(problem, summarise, pmf[1:], coclustering=coclustering, spanning=np.zeros(1))


@cache
def compute_repeated_rows_posterior(problem):
    """Return the target for many copies of a few distinct rows, with fixed hyperparameters."""
    values, row_types = np.unique(problem.rows, axis=0, return_inverse=True)
    [batch] = draw_batches(problem)

    def compute_log_likelihood(members):
        return get_log_marginal(problem)(batch.hyperparameters, values[None], members)[0]

    return recurse_over_counts(problem, row_types.ravel(), compute_log_likelihood)


@cache
def compute_prior_target(problem):
    """Return the partition prior as the target, for a likelihood that is constant across partitions."""
    return recurse_over_counts(problem, np.zeros(len(problem.rows), dtype=int), lambda members: 0)


def recurse_over_counts(problem, row_types, compute_log_likelihood):
    """Rows of one type are exchangeable, so a cluster's weight depends only on its count of each type.

    With f the exponential generating function of those weights, fᵏ/k! generates the partitions into k clusters.
    """
    n, counts = len(row_types), np.bincount(row_types)
    shape = tuple(counts + 1)
    members = np.indices(shape).reshape(len(shape), -1).T
    log_v, log_w = (
        factor[:, 0] for factor in compute_log_factors(problem.process, n, compute_alpha_quadrature(problem.process)[0])
    )
    f = np.zeros(len(members))
    f[1:] = np.exp(
        log_w[members[1:].sum(axis=1)] + compute_log_likelihood(members[1:]) - gammaln(members[1:] + 1).sum(axis=1)
    )
    padded = np.pad(f.reshape(shape), [(count, 0) for count in counts])
    convolution_matrix = sliding_window_view(padded, shape).reshape(len(f), -1)[:, ::-1].copy()
    powers = [np.eye(1, len(f))[0]]
    for k in range(1, n + 1):
        powers.append(convolution_matrix @ powers[-1] / k)
    powers, v = np.array(powers), np.exp(log_v[1:] - log_v[1:].max())
    masses = v * powers[1:, -1]
    # The expected number of clusters with each count vector. Reversing a flat index gives the complementary counts.
    expected_counts = f * (v @ powers[:-1, ::-1]) / masses.sum()

    # The first, middle and last row of each type, whose co-clustering detects bias that depends on the row index.
    probe_rows = np.concatenate(
        [np.flatnonzero(row_types == row_type)[[0, count // 2, -1]] for row_type, count in enumerate(counts)]
    )
    a, b = (row_types[probe_rows[side]] for side in np.triu_indices(len(probe_rows), 1))
    coclustering = expected_counts @ (members[:, a] * (members[:, b] - (a == b))) / (counts[a] * (counts[b] - (a == b)))

    def summarise(labels):
        sizes = summaries.count_cluster_sizes(labels)
        return summaries.summarise_cluster_count(np.count_nonzero(sizes, axis=-1), n) | {
            "coclustering": summaries.compute_coclustering(labels[..., probe_rows]),
            "sizes": summaries.compute_size_terms(n)[sizes].sum(axis=-2),
        }

    sizes = expected_counts @ summaries.compute_size_terms(n)[members.sum(axis=1)]
    return make_exact_target(problem, summarise, masses / masses.sum(), coclustering=coclustering, sizes=sizes)


def make_exact_target(problem, summarise, pmf, **means):
    count_summaries = summaries.summarise_cluster_count(np.arange(1, len(pmf) + 1), len(pmf))
    means |= {name: pmf @ values for name, values in count_summaries.items()}
    return Target(problem, summarise, {name: Estimate(value) for name, value in means.items()})
