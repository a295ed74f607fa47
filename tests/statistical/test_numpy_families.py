"""Families that are written in NumPy, whose sweeps are about 100 times slower than a compiled kernel's."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest
from scipy.special import gammaln, xlogy

import dpmm

from .cases import FINITE, SAMPLERS, make_gamma
from .family_marginals import make_family_problem
from .harness import FIT_COUNT, assert_exact, compare_means, sample_posteriors
from .oracle import enumerate_posterior
from .problem import Spec

pytestmark = pytest.mark.slow


@dataclass(frozen=True, eq=False, repr=False)
class MetropolisPoisson(dpmm.Family):
    """Poisson columns whose means have a Gamma(`shape`, `rate`) prior, with the default update."""

    shape: Any
    rate: Any

    def compute_log_likelihood(self, parameters, rows):
        terms = xlogy(rows[:, None], parameters["mean"]) - parameters["mean"] - gammaln(rows[:, None] + 1)
        return terms.sum(axis=2, where=~np.isnan(rows[:, None]))

    def sample_parameters(self, values, size, d, rng):
        return {"mean": rng.gamma(values["shape"], 1 / values["rate"], (size, d))}

    def compute_log_prior(self, parameters, values):
        means, shape, rate = parameters["mean"], values["shape"], values["rate"]
        terms = shape * np.log(rate) - gammaln(shape) + xlogy(shape - 1, means) - rate * means
        return np.where(means > 0, terms, -np.inf).sum(axis=1)


@dataclass(frozen=True, eq=False, repr=False)
class GibbsPoisson(MetropolisPoisson):
    """The same model, with its own update."""

    def update_parameters(self, parameters, rows, labels, values, rng):
        members, is_observed = 1.0 * (labels == np.arange(len(parameters["mean"]))[:, None]), ~np.isnan(rows)
        shapes = values["shape"] + members @ np.where(is_observed, rows, 0)
        return {"mean": rng.gamma(shapes) / (values["rate"] + members @ is_observed)}


GIBBS = make_family_problem(
    [[0, 1], [4, np.nan], [1, 0], [3, 2], [2, 3]], Spec(GibbsPoisson, shape=3, rate=1.5), [[1, np.nan]]
)
METROPOLIS = make_family_problem(
    [[0], [4], [1], [np.nan], [3]], Spec(MetropolisPoisson, shape=3, rate=make_gamma(8, 6)), [[2]]
)
CASES = {
    "gibbs-slice": (GIBBS.replace(process=FINITE), SAMPLERS["slice"][0], 400),
    "metropolis-m3_reuse": (METROPOLIS, SAMPLERS["m3_reuse"][0], 500),
}


@pytest.mark.parametrize(("problem", "sampler", "draws"), CASES.values(), ids=CASES)
def test_small_table(problem, sampler, draws):
    assert_exact(enumerate_posterior(problem), sampler, thin=1, draws=draws)


def test_perturbed_target_is_outside_tolerance():
    """`assert_exact` would repeat so short a run with six times as many sweeps."""
    target = enumerate_posterior(GIBBS.replace(prior=GIBBS.prior.replace(shape=4)))
    comparisons = compare_means(target, sample_posteriors(GIBBS, SAMPLERS["slice"][0], FIT_COUNT, thin=1, draws=100))
    assert any(abs(each.actual - each.expected) > each.tolerance for each in comparisons)
