"""Enough rows and clusters to fill tiles and SIMD vectors, and to trigger row sorting and early split rejection."""

import numpy as np

from .cases import (
    BASES,
    DIRICHLET,
    FINITE,
    MIXTURE_OF_FINITE,
    PITMAN_YOR,
    ROWS,
    make_covariance,
    make_fixed_prior,
    parametrize_round_robin,
)
from .harness import assert_exact
from .oracle import compute_prior_target, compute_repeated_rows_posterior, factorise_posterior
from .problem import Problem

BLOCK_SIZE = 3


def make_separated_blocks(base):
    """Return nine blocks on a grid, so that screening excludes most clusters for each row."""
    grid = np.indices((3, 3)).reshape(2, -1).T - 1
    rows = 14 * np.repeat(grid, BLOCK_SIZE, axis=0) + np.random.default_rng(0).normal(size=(9 * BLOCK_SIZE, 2))
    prior = make_fixed_prior(base, 2, kappa=0.004, mean_covariance=make_covariance(2, 150, 200, 0.2), dof=200)
    return Problem(rows, prior, DIRICHLET.replace(alpha=60.0))


def make_flat_likelihood(base, d, process):
    """Every cluster has the same mean and covariance, to a relative error below 10⁻³."""
    rows = np.random.default_rng(0).normal(size=(45, d))
    return Problem(rows, make_fixed_prior(base, d, kappa=1e8, mean_covariance=1e-8 * np.eye(d), dof=1e8), process)


def make_repeated_rows(base, d, counts, process):
    """The components overlap across row types, so that large splits and merges are often accepted."""
    row_types = np.random.default_rng(0).permutation(np.repeat(range(len(counts)), counts))
    return Problem(
        ROWS[[0, 2, 3]][row_types, :d],
        make_fixed_prior(base, d, dof=200, covariance=make_covariance(d, 1.0, 1.5, 0.4)),
        process,
    )


@parametrize_round_robin((base, make_separated_blocks(base)) for base in BASES)
def test_separated_blocks(problem, sampler, instruction_set):
    assert_exact(factorise_posterior(problem, BLOCK_SIZE), sampler)


MANY_CLUSTER_PROCESSES = [
    DIRICHLET.replace(alpha=12.0),
    PITMAN_YOR.replace(alpha=4.0, discount=0.25),
    FINITE.replace(alpha=30.0, components=24),
    DIRICHLET.replace(alpha=5.0),
]


@parametrize_round_robin(
    (
        (base, make_flat_likelihood(base, d, process))
        for base, d, process in zip(BASES, [7, 3, 2, 7], MANY_CLUSTER_PROCESSES, strict=True)
    ),
    start=1,
)
def test_flat_likelihood(problem, sampler, instruction_set):
    assert_exact(compute_prior_target(problem), sampler)


@parametrize_round_robin(((base, make_repeated_rows(base, 1, [61, 40], DIRICHLET)) for base in BASES), start=4)
def test_two_distinct_rows(problem, sampler):
    assert_exact(compute_repeated_rows_posterior(problem), sampler)


@parametrize_round_robin(
    ((base, make_repeated_rows(base, 3, [15, 12, 10], MIXTURE_OF_FINITE)) for base in BASES), start=2
)
def test_three_distinct_rows(problem, sampler):
    assert_exact(compute_repeated_rows_posterior(problem), sampler)
