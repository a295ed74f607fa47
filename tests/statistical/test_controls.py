"""The harness must reject a perturbed target, and a run whose Monte Carlo error is too large."""

import numpy as np
import pytest

from .cases import CONJUGATE, DIRICHLET, SAMPLERS, SHARED, make_gamma, make_small_problem
from .harness import BiasError, PrecisionError, assert_exact
from .oracle import Estimate, enumerate_posterior

SAMPLER, _ = SAMPLERS["collapsed"]
PROBLEM = make_small_problem(CONJUGATE, 2)
LEARNED_PROBLEM = make_small_problem(CONJUGATE, 2, kappa=make_gamma(2, 3))
SHARED_PROBLEM = make_small_problem(SHARED, 2)
PERTURBATIONS = {
    "alpha": (PROBLEM, {"process": DIRICHLET.replace(alpha=1.1 * DIRICHLET["alpha"])}, r"^K"),
    "kappa": (PROBLEM, {"prior": PROBLEM.prior.replace(kappa=1.25 * PROBLEM.prior["kappa"])}, "coclustering"),
    "dof": (PROBLEM, {"prior": PROBLEM.prior.replace(dof=1.2 * PROBLEM.prior["dof"])}, "density"),
    "hyperprior": (LEARNED_PROBLEM, {"prior": LEARNED_PROBLEM.prior.replace(kappa=make_gamma(2, 3.3))}, "kappa"),
    "resolution": (PROBLEM, {"resolution": [1.5, 1.5]}, "density"),
    "censoring": (PROBLEM, {"bounds": {0: (-1.2, None)}}, "coclustering"),
    "point_mass": (PROBLEM, {"point_masses": {0: 2.1}}, "coclustering"),
    "weights": (PROBLEM, {"sample_weight": [1, 1, 2, 1, 1]}, "density"),
    "shared_dof": (SHARED_PROBLEM, {"prior": SHARED_PROBLEM.prior.replace(dof=5)}, "density"),
}


@pytest.mark.parametrize(("problem", "perturbation", "biased_summary"), PERTURBATIONS.values(), ids=PERTURBATIONS)
def test_perturbed_target_raises_bias_error(problem, perturbation, biased_summary):
    with pytest.raises(BiasError, match=biased_summary):
        assert_exact(enumerate_posterior(problem.replace(**perturbation)).replace(problem=problem), SAMPLER)


def test_short_run_raises_precision_error():
    with pytest.raises(PrecisionError):
        assert_exact(enumerate_posterior(PROBLEM), SAMPLER, thin=5, draws=10)


def test_non_finite_target_raises_value_error():
    target = enumerate_posterior(PROBLEM)
    with pytest.raises(ValueError, match="'K' is not finite"):
        assert_exact(target.replace(means=target.means | {"K": Estimate(np.array([np.nan]))}), SAMPLER)
