"""Simulated partitions and random measures follow their distributions."""

import numpy as np
import pytest
from scipy import stats

import dpmm
from tests.helpers import PARTITION_PRIORS, compute_partition_pmf
from tests.statistical.partitions import enumerate_partitions

SIGNIFICANCE_LEVEL = 1e-4


def assert_partition_distribution(draws, process):
    partitions = [tuple(labels) for labels in enumerate_partitions(4)]
    canonical_draws = [
        tuple(
            np.unique(
                np.unique(draw, return_index=True, return_inverse=True)[1][np.unique(draw, return_inverse=True)[1]],
                return_inverse=True,
            )[1]
        )
        for draw in draws
    ]
    counts, expected = (
        np.array([canonical_draws.count(partition) for partition in partitions]),
        compute_partition_pmf(process, 4) * len(draws),
    )
    assert not counts[expected == 0].any()
    assert stats.chisquare(counts[expected > 0], expected[expected > 0]).pvalue > SIGNIFICANCE_LEVEL


@pytest.mark.parametrize("process", PARTITION_PRIORS, ids=repr)
def test_sampled_partitions_follow_pmf(process):
    rng = np.random.default_rng(0)
    assert_partition_distribution([process.sample_partition(4, rng) for _ in range(3000)], process)


@pytest.mark.parametrize("process", PARTITION_PRIORS, ids=repr)
def test_ties_in_random_measure_draws_follow_pmf(process):
    rng = np.random.default_rng(0)
    assert_partition_distribution(
        [process.sample_measure(stats.norm(), rng, 1e-4).sample(4, rng) for _ in range(1500)], process
    )


@pytest.mark.parametrize("alpha", [0.7, 20])
def test_random_measure_has_dirichlet_marginals(alpha):
    rng, cut_points = np.random.default_rng(0), [-1, 0.2, 1]
    masses = np.array(
        [dpmm.DirichletProcess(alpha).sample_measure(stats.norm(), rng, 1e-14).mass(cut_points) for _ in range(2000)]
    )
    shapes = alpha * np.diff(stats.norm.cdf(cut_points), prepend=0, append=1)
    # By the aggregation property, a sum of Dirichlet coordinates has a beta distribution.
    for cells, complement in [([0, 1], [2, 3]), ([0, 3], [1, 2]), ([1, 3], [0, 2])]:
        marginal = stats.beta(shapes[cells].sum(), shapes[complement].sum())
        assert stats.kstest(masses[:, cells].sum(axis=1), marginal.cdf).pvalue > SIGNIFICANCE_LEVEL
    np.testing.assert_allclose(
        np.cov(masses.T), stats.dirichlet(shapes).cov(), atol=0.15 * stats.dirichlet(shapes).var().max()
    )
