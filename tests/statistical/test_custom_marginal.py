"""The oracle and the harness with a prior constructor and a marginal likelihood from outside the package."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import dpmm

from .cases import CONJUGATE, DIRICHLET, ROWS, SAMPLERS, make_gamma
from .harness import assert_exact
from .marginals import compute_log_marginals
from .oracle import compute_repeated_rows_posterior, enumerate_posterior
from .partitions import enumerate_partitions
from .problem import Problem, Spec

COUNTS = np.array([[0, 1], [5, 3], [0, 1], [5, 3]])
SHAPE = 1.5


def make_poisson_problem(rate_name, rate):
    """Return a problem with Poisson columns and Gamma(SHAPE, rate) means. The oracle never calls the constructor."""

    def compute_log_marginal(hyperparameters, rows, members):
        shape, rate = (hyperparameters[name][:, None, None] for name in ("shape", rate_name))
        sizes, totals = members.sum(axis=1)[:, None], members @ rows
        log_prior_normaliser = shape * np.log(rate) - special.gammaln(shape)
        log_posterior_normaliser = (shape + totals) * np.log(rate + sizes) - special.gammaln(shape + totals)
        return (log_prior_normaliser - log_posterior_normaliser - members @ special.gammaln(rows + 1)).sum(axis=-1)

    return Problem(COUNTS, Spec(dict, shape=SHAPE, **{rate_name: rate}), DIRICHLET, log_marginal=compute_log_marginal)


def compute_joint_pmf(rate):
    """Return P(K, data | rate), up to a constant, as a product of negative binomial predictives."""
    masses = np.zeros(len(COUNTS))
    for labels in enumerate_partitions(len(COUNTS)):
        mass = 1
        for index, row in enumerate(COUNTS):
            previous = COUNTS[:index][labels[:index] == labels[index]]
            success_probability = (rate + len(previous)) / (rate + len(previous) + 1)
            mass *= len(previous) or DIRICHLET["alpha"]
            mass *= stats.nbinom.pmf(row, SHAPE + previous.sum(axis=0), success_probability).prod()
        masses[labels.max()] += mass
    return masses


@pytest.fixture(scope="module")
def learned_rate_posterior():
    """P(K) and the mean of arctan(log(rate)) under rate ~ Gamma(2, 3), by adaptive quadrature."""

    def compute_integrand(rate):
        masses = stats.gamma.pdf(rate, 2, scale=1 / 3) * compute_joint_pmf(rate)
        return np.append(masses, masses.sum() * np.arctan(np.log(rate)))

    integrals, _ = integrate.quad_vec(compute_integrand, 0, 10, epsrel=1e-6)
    return integrals / integrals[:-1].sum()


@pytest.mark.parametrize("compute_target", [enumerate_posterior, compute_repeated_rows_posterior])
def test_fixed_hyperparameters_match_sequential_predictives(compute_target):
    masses = compute_joint_pmf(0.7)
    assert_allclose(compute_target(make_poisson_problem("rate", 0.7)).means["P(K)"].value, masses / masses.sum())


@pytest.mark.parametrize("name", ["rate", "alpha", "mean", "dof", "variance", "covariance"])
def test_learned_hyperparameter_independent_of_argument_name(name, learned_rate_posterior):
    means = enumerate_posterior(make_poisson_problem(name, make_gamma(2, 3))).means
    actual = np.append(means["P(K)"].value, means[name].value[0])
    standard_errors = np.append(means["P(K)"].error, means[name].error[0])
    assert np.all(standard_errors < 0.002)
    assert np.all(np.abs(actual - learned_rate_posterior) <= 6 * standard_errors + 1e-5)


def test_learned_name_shared_with_process_is_rejected():
    problem = make_poisson_problem("alpha", make_gamma(2, 3))
    with pytest.raises(ValueError, match=r"both learn \['alpha'\]"):
        enumerate_posterior(problem.replace(process=DIRICHLET.replace(alpha=make_gamma(2, 4))))


def test_harness_samples_from_callable_spec():
    def build_prior(kappa, scale):
        return dpmm.NormalWishart(0, kappa, 3, scale**2)

    def compute_log_marginal(hyperparameters, rows, members):
        fixed = {"mean": np.zeros((1, 1)), "dof": np.array([3.0])}
        converted = {"kappa": hyperparameters["kappa"], "covariance": hyperparameters["scale"][:, None, None] ** 2}
        return compute_log_marginals(CONJUGATE, fixed | converted, rows, members)

    prior = Spec(build_prior, kappa=make_gamma(2, 3), scale=0.8)
    problem = Problem(ROWS[:4, :1], prior, DIRICHLET, np.array([[0.3]]), log_marginal=compute_log_marginal)
    assert_exact(enumerate_posterior(problem), SAMPLERS["collapsed"][0])
