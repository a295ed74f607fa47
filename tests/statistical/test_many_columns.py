"""Enumeration at d = 9 and d = 17: one column more than one or two iterations of the eight-wide loops."""

import numpy as np
import pytest

from .cases import CONJUGATE, DIAGONAL, DIRICHLET, INDEPENDENT, KNOWN, SAMPLERS, make_covariance, make_fixed_prior
from .harness import BiasError, assert_exact
from .oracle import enumerate_posterior
from .problem import Problem


def make_wide_problem(base, d, row_count=5):
    """Return rows from two overlapping groups, under a prior concentrated enough for auxiliary draws to be accepted."""
    covariance, rng = make_covariance(d, 0.6, 0.9, 0.4), np.random.default_rng(d)
    prior = make_fixed_prior(base, d, kappa=d / 4, mean_covariance=make_covariance(d, 4, 3, -0.3) / d, dof=4 * d)
    group_means = prior["mean"] + rng.normal(size=(2, d)) * 2 / np.sqrt(d)
    rows = (
        group_means[np.arange(row_count + 1) % 2]
        + rng.normal(size=(row_count + 1, d)) @ np.linalg.cholesky(covariance).T
    )
    # The independent base's predictive density averages over sampled parameters, and needs far longer runs at this d.
    return Problem(rows[1:], prior, DIRICHLET, new_rows=() if base == INDEPENDENT else rows[:1])


def make_incomplete_problem(base):
    """Return a problem with d = 9 in which one row lacks a cell on each side of the eight-column boundary."""
    problem = make_wide_problem(base, 9, row_count=4)
    rows = problem.rows.copy()
    rows[1, [2, 8]] = np.nan
    return problem.replace(rows=rows)


SAMPLER_NAMES = {
    # base: samplers for d = 9, for d = 17, and for d = 9 with missing cells
    CONJUGATE: (["collapsed", "m3_reuse", "slice"], ["collapsed_split", "m1"], ["collapsed_split"]),
    INDEPENDENT: (["slice", "m2_mean", "m1_precision"], ["m3_reuse"], ["m1_reuse_split"]),
    KNOWN: (["collapsed_split", "slice"], ["m3_reuse"], ["m1"]),
    DIAGONAL: (["collapsed_split", "m1"], ["collapsed", "slice_split"], ["collapsed", "m3_reuse"]),
}
PROBLEMS, CASES = {}, []
for base, sampler_lists in SAMPLER_NAMES.items():
    problems = {
        "d9": make_wide_problem(base, 9),
        "d17": make_wide_problem(base, 17),
        "d9-missing": make_incomplete_problem(base),
    }
    for (suffix, problem), sampler_names in zip(problems.items(), sampler_lists, strict=True):
        PROBLEMS[f"{base}-{suffix}"] = problem
        CASES += [pytest.param(problem, SAMPLERS[name][0], id=f"{base}-{suffix}-{name}") for name in sampler_names]


@pytest.mark.parametrize("problem", PROBLEMS.values(), ids=PROBLEMS)
def test_posterior_is_diffuse_and_differs_from_prior(problem):
    means = enumerate_posterior(problem).means
    probabilities = means["partition"].value
    assert probabilities.max() < 0.5
    assert np.count_nonzero(probabilities > 0.02) >= 5
    # Under the prior, every pair of rows shares a cluster with probability 1 / (1 + alpha).
    assert np.abs(means["coclustering"].value - 1 / (1 + DIRICHLET["alpha"])).max() > 0.15


@pytest.mark.parametrize(("problem", "sampler"), CASES)
def test_many_columns(problem, sampler, instruction_set):
    assert_exact(enumerate_posterior(problem), sampler)


@pytest.mark.parametrize("base", SAMPLER_NAMES)
def test_target_perturbed_in_ninth_column_raises_bias_error(base):
    problem = PROBLEMS[f"{base}-d9"]
    rows = problem.rows.copy()
    rows[:, 8] *= 1.5
    target = enumerate_posterior(problem.replace(rows=rows)).replace(problem=problem)
    with pytest.raises(BiasError, match="coclustering"):
        assert_exact(target, SAMPLERS["m3_reuse"][0])
