"""Partition priors and random measures."""

import itertools

import numpy as np
import pytest
from scipy import integrate, special, stats

import dpmm
from tests.helpers import PARTITION_PRIORS, compute_partition_pmf
from tests.statistical.partitions import enumerate_partitions


@pytest.mark.parametrize("process", PARTITION_PRIORS, ids=repr)
def test_partition_pmf_is_normalised_and_matches_cluster_count_pmf(process):
    masses = compute_partition_pmf(process, 5)
    assert masses.sum() == pytest.approx(1)
    np.testing.assert_allclose(
        process.n_clusters_pmf(5), np.bincount(enumerate_partitions(5).max(axis=1), masses), atol=1e-6
    )


@pytest.mark.parametrize("process", PARTITION_PRIORS, ids=repr)
def test_dict_round_trip_preserves_pmf(process):
    assert dpmm.from_dict(process.to_dict()).logpmf([0, 0, 1]) == pytest.approx(process.logpmf(["b", "b", "a"]))


def test_logpmf_marginalises_learned_alpha():
    sizes, hyperprior = np.array([30, 5, 1, 1]), stats.invgamma(0.5, scale=0.5)

    def compute_joint_density(alpha):
        return hyperprior.pdf(alpha) * np.exp(
            4 * np.log(alpha) + special.betaln(alpha, 37) - special.gammaln(37) + special.gammaln(sizes).sum()
        )

    actual = dpmm.DirichletProcess(dpmm.InverseGamma(0.5, 0.5)).logpmf(np.repeat(range(4), sizes))
    assert actual == pytest.approx(np.log(integrate.quad(compute_joint_density, 0, 50, epsabs=0)[0]), abs=1e-6)


def test_limiting_values_of_alpha():
    assert dpmm.DirichletProcess(0).sample_measure(stats.norm(), 0).weights.tolist() == [1]
    assert dpmm.DirichletProcess(0).n_clusters_pmf(3).tolist() == [1, 0, 0]
    assert not dpmm.DirichletProcess(0).sample_partition(50, 0).any()
    measure, grid = dpmm.DirichletProcess(1e5).sample_measure(stats.norm(), 0), np.linspace(-3, 3, 50)
    np.testing.assert_allclose(measure.cdf(grid), stats.norm.cdf(grid), atol=0.01)
    assert measure.leftover < 1e-8


def test_normal_wishart_measure_atoms_match_prior_moments():
    prior = dpmm.NormalWishart([5, -5], 0.5, 9, [[2, 1], [1, 3]])
    measure = dpmm.DirichletProcess(1000).sample_measure(prior, 0)
    precisions = np.linalg.inv(measure.atoms["covariance"])
    np.testing.assert_allclose(np.linalg.inv(precisions.mean(axis=0)), prior.covariance, rtol=0.05)
    np.testing.assert_allclose(
        np.cov(measure.atoms["mean"].T), measure.atoms["covariance"].mean(axis=0) / 0.5, rtol=0.1
    )
    assert measure.cdf([5, np.inf]) == pytest.approx(measure.mass(lambda atoms: atoms["mean"][:, 0] <= 5))


def test_cluster_count_pmf_is_stable_at_million_rows():
    pmf, new_cluster_probabilities = dpmm.DirichletProcess(5).n_clusters_pmf(10**6), 5 / (5 + np.arange(10**6))
    assert pmf.sum() == pytest.approx(1)
    assert pmf @ np.arange(1, 10**6 + 1) == pytest.approx(new_cluster_probabilities.sum())


def test_expecting_sets_mean_cluster_count():
    assert dpmm.DirichletProcess.expecting(7.5, 300).n_clusters_pmf(300) @ np.arange(1, 301) == pytest.approx(7.5)


def test_finite_dirichlet_pmfs_are_consistent():
    finite, assignments = dpmm.FiniteDirichlet(1.5, 3), list(itertools.product(range(3), repeat=4))
    assert np.exp([finite.assignment_logpmf(labels) for labels in assignments]).sum() == pytest.approx(1)
    assert finite.occupation_logpmf([3, 0, 1]) == pytest.approx(
        stats.dirichlet_multinomial([0.5] * 3, 4).logpmf([3, 0, 1])
    )
    extended = np.exp([finite.assignment_logpmf([2, 2, 0, last]) for last in range(3)])
    np.testing.assert_allclose(finite.conditional_pmf([2, 2, 0]), extended / extended.sum())


def test_finite_dirichlet_converges_to_chinese_restaurant_process():
    limit = compute_partition_pmf(dpmm.DirichletProcess(1.5), 5)
    distances = [
        np.abs(compute_partition_pmf(dpmm.FiniteDirichlet(1.5, count), 5) - limit).sum() for count in (100, 10_000)
    ]
    assert distances[1] == pytest.approx(distances[0] / 100, rel=0.05)
