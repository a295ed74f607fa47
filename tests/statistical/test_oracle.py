"""The oracle against reference values, and against independent computations with SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

from . import summaries
from .cases import (
    BASES,
    DIRICHLET,
    FINITE,
    INDEPENDENT,
    KNOWN,
    MIXTURE_OF_FINITE,
    PROCESSES,
    ROWS,
    list_hyperpriors,
    make_covariance,
    make_fixed_prior,
    make_gamma,
    make_inverse_gamma,
    make_small_problem,
)
from .importance_sampling import draw_batches
from .oracle import compute_likelihoods, compute_repeated_rows_posterior, enumerate_posterior, factorise_posterior
from .partitions import compute_joint_prior, enumerate_partitions
from .problem import Problem
from .reference import NEAL, NEAL_MEAN_K, REFERENCES


def assert_within_error(estimate, expected):
    assert np.all(np.abs(estimate.value - expected) <= 6 * estimate.error + 1e-5)
    assert np.all(estimate.error < 0.002)


@pytest.mark.parametrize("reference", REFERENCES.values(), ids=REFERENCES)
def test_enumeration_matches_reference_values(reference):
    means = enumerate_posterior(reference.problem).means
    assert_allclose(means["P(K)"].value, reference.n_clusters_pmf, atol=reference.tolerance)
    assert_allclose(means["coclustering"].value[:5], reference.first_row_coclustering, atol=reference.tolerance)
    assert_allclose(np.log(means["density"].value), reference.logpdf, atol=reference.tolerance)


def test_enumeration_matches_neal_mean_cluster_count():
    assert_allclose(enumerate_posterior(NEAL).means["K"].value, NEAL_MEAN_K, atol=5e-7)


@pytest.mark.parametrize(
    "alpha", [0.7, make_gamma(2, 4), make_inverse_gamma(0.5, 0.5)], ids=["fixed", "gamma", "inverse_gamma"]
)
@pytest.mark.parametrize("process", PROCESSES, ids=lambda process: process.name)
def test_partition_priors_sum_to_one(process, alpha):
    assert_allclose(compute_joint_prior(process.replace(alpha=alpha), 6).sum(), 1)


def test_mixture_of_finite_mixtures_averages_finite_mixtures():
    finite = [
        compute_joint_prior(FINITE.replace(alpha=k * MIXTURE_OF_FINITE["alpha"], components=k), 5) for k in range(1, 40)
    ]
    average = np.average(finite, axis=0, weights=MIXTURE_OF_FINITE["components"].pmf(range(1, 40)))
    assert_allclose(compute_joint_prior(MIXTURE_OF_FINITE, 5), average)


@pytest.mark.parametrize("dof", [0.4, 2.5, 60])
@pytest.mark.parametrize("row", [0.3, 4.0])
def test_independent_marginal_is_normal_t_convolution(row, dof):
    prior = make_fixed_prior(INDEPENDENT, d=1, mean=[0.5], mean_covariance=[[4.0]], dof=dof, covariance=[[0.25]])
    problem = Problem(np.array([[row]]), prior, DIRICHLET)
    [batch] = draw_batches(problem)
    expected, _ = integrate.quad(lambda mu: stats.norm.pdf(mu, 0.5, 2) * stats.t.pdf(row, dof, mu, 0.5), -15, 15)
    assert_allclose(compute_likelihoods(problem, batch)[0], expected, rtol=1e-5)


def test_matrix_hyperpriors_match_scipy():
    choices = list_hyperpriors(INDEPENDENT, 3)
    distributions = {"covariance": stats.wishart, "mean_covariance": stats.invwishart}
    problem = make_small_problem(INDEPENDENT, 3, **{name: choices[name][0] for name in distributions})
    batches = draw_batches(problem)
    for name, distribution in distributions.items():
        actual = np.concatenate([batch.traces[name] for batch in batches])
        expected = distribution(*problem.prior[name].arguments.values()).rvs(len(actual), random_state=0)
        assert stats.ks_2samp(actual.reshape(-1, 9), expected.reshape(-1, 9)).pvalue.min() > 1e-6


def compute_jointly_normal_pmf(problem, compute_likelihood):
    """Return P(K) under a known covariance, where the cells are jointly normal given the partition."""
    n, prior = len(problem.rows), problem.prior
    centre, prior_covariance = prior["mean"].arguments.values() if prior["mean"].name == "Normal" else (0, 1e7)
    d = problem.rows.shape[1]
    masses = []
    for labels, mass in zip(enumerate_partitions(n), compute_joint_prior(problem.process, n)[:, 0], strict=True):
        covariance = (
            np.kron(
                np.ones((n, n)), prior_covariance * np.eye(d) if np.isscalar(prior_covariance) else prior_covariance
            )
            + np.kron(labels[:, None] == labels, prior["mean_covariance"])
            + np.kron(np.eye(n), prior["covariance"])
        )
        masses.append(mass * compute_likelihood((problem.rows - centre).ravel(), covariance))
    return np.bincount(summaries.count_clusters(enumerate_partitions(n)) - 1, masses) / sum(masses)


@pytest.mark.parametrize("mean", list_hyperpriors(KNOWN, 2)["mean"], ids=lambda mean: mean.name)
def test_missing_cells_with_learned_mean_match_joint_normal(mean):
    def compute_density(cells, covariance):
        observed = ~np.isnan(cells)
        return stats.multivariate_normal.pdf(cells[observed], cov=covariance[np.ix_(observed, observed)])

    rows = ROWS[:4, :2].copy()
    rows[0, 1] = rows[2, 0] = np.nan
    problem = Problem(rows, make_fixed_prior(KNOWN, 2).replace(mean=mean), DIRICHLET)
    assert_within_error(
        enumerate_posterior(problem).means["P(K)"], compute_jointly_normal_pmf(problem, compute_density)
    )


def test_rounded_cells_match_joint_normal():
    def compute_box_probability(cells, covariance):
        return stats.multivariate_normal(cov=covariance, seed=0, abseps=1e-7).cdf(cells + 1, lower_limit=cells - 1)

    prior = make_fixed_prior(KNOWN, 1).replace(mean=list_hyperpriors(KNOWN, 1)["mean"][0])
    problem = Problem(np.array([[0.0], [0.0], [2.0]]), prior, DIRICHLET, resolution=[2.0])
    assert_within_error(
        enumerate_posterior(problem).means["P(K)"], compute_jointly_normal_pmf(problem, compute_box_probability)
    )


def assert_agrees_with_enumeration(target):
    problem = target.problem
    n = len(problem.rows)
    [batch] = draw_batches(problem)
    masses = compute_likelihoods(problem, batch)[0][0] * compute_joint_prior(problem.process, n)[:, 0]
    for name, values in target.summarise(enumerate_partitions(n)).items():
        assert_allclose(target.means[name].value, masses @ values / masses.sum(), atol=1e-12)


@pytest.mark.parametrize(("base", "process"), list(zip(BASES, PROCESSES, strict=True)), ids=BASES)
def test_recursion_over_counts_matches_enumeration(base, process):
    assert_agrees_with_enumeration(
        compute_repeated_rows_posterior(Problem(ROWS[[0, 2, 2, 0, 0, 2, 0], :2], make_fixed_prior(base, 2), process))
    )


def test_product_of_blocks_matches_enumeration():
    rows = np.vstack([ROWS[:3, :2] - 15, ROWS[2:, :2] + 15])
    prior = make_fixed_prior(KNOWN, 2, mean_covariance=make_covariance(2, 200, 300, 0.5))
    assert_agrees_with_enumeration(
        factorise_posterior(Problem(rows, prior, DIRICHLET.replace(alpha=100.0)), block_size=3)
    )
