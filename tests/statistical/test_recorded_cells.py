"""Per-cell intervals, censoring, point masses and weights, on tables small enough to enumerate."""

import numpy as np
import pytest
from scipy.special import logsumexp

import dpmm

from .cases import (
    ALL_BASES,
    CONJUGATE,
    INDEPENDENT,
    NEW_ROWS,
    PROCESSES,
    make_gamma,
    make_small_problem,
    parametrize_all_samplers,
    parametrize_round_robin,
)
from .harness import assert_exact
from .marginals import compute_log_marginals
from .oracle import enumerate_posterior

CELL_STEPS = np.array([[2.5, 0], [0.5, 1.5], [0, 0], [1.5, 2.5]])


def censor_cells(problem):
    """Censor two cells of one row, and one of another. Of the new rows, one has both cells censored."""
    lower, upper = np.array([-0.5, -np.inf]), np.array([np.inf, 0.2])
    new_rows = np.array([[-0.5, 0.2], [1.0, 0.2], [-0.5, np.nan], [0.4, -0.3]])
    bounds = {0: (-0.5, None), 1: (None, 0.2)}
    return problem.replace(rows=problem.rows.clip(lower, upper), new_rows=new_rows, bounds=bounds, extra_log_points=1)


def add_point_masses(problem, has_missing_cell=False):
    rows, new_rows = problem.rows.copy(), np.array([[0.3, -9], [7, 0.5], [0.2, np.nan], [1.0, 0.1]])
    rows[[0, 1], 1], rows[1, 0] = -9, 7
    if has_missing_cell:
        rows[3, 0] = np.nan
    return problem.replace(rows=rows, new_rows=new_rows, point_masses={0: 7, 1: -9}, extra_log_points=1)


def generate_problems():
    for index, base in enumerate(ALL_BASES):
        problem = make_small_problem(base, 2, PROCESSES[index % 4], n=4)
        yield f"{base}-intervals", problem.replace(resolution=CELL_STEPS)
        yield f"{base}-censored", censor_cells(problem)
        yield f"{base}-masses", add_point_masses(problem, has_missing_cell=index % 2)
        yield f"{base}-weights", problem.replace(rows=problem.rows[:3], sample_weight=[2, 1, 3])


@parametrize_round_robin(generate_problems())
def test_recorded_cells(problem, sampler):
    assert_exact(enumerate_posterior(problem), sampler)


@parametrize_all_samplers(
    [
        (CONJUGATE, add_point_masses(make_small_problem(CONJUGATE, 2, n=4, kappa=make_gamma(2, 3)), True)),
        (INDEPENDENT, add_point_masses(make_small_problem(INDEPENDENT, 2, n=4))),
    ]
)
def test_point_masses_under_every_sampler(problem, sampler):
    assert_exact(enumerate_posterior(problem), sampler)


@pytest.mark.parametrize("sampler", [dpmm.Collapsed(), dpmm.Slice()], ids=repr)
def test_merged_copies_follow_documented_model(sampler):
    """The labels are those of the distinct rows. Given them, the predictive is that of the repeated table."""
    X, frequencies = np.random.default_rng(0).normal(size=(9, 2)), np.array([1, 7, 2, 1, 30, 4, 1, 5, 12])
    settings = {"process": dpmm.DirichletProcess(1.3), "sampler": sampler, "draws": 50, "chains": 1, "seed": 0}
    prior = dpmm.NormalWishart(None, 0.4, 3.5, 0.7)
    weighted = dpmm.sample(X, prior, sample_weight=frequencies, **settings)
    np.testing.assert_array_equal(weighted.labels, dpmm.sample(X, prior, **settings).labels)

    values = {name: np.array([value]) for name, value in weighted.prior.get_hyperparameters().items()}
    for row in NEW_ROWS[:, :2]:
        rows, terms = np.vstack([X, row])[None], []
        for labels in weighted.labels[0]:
            members = (labels == np.arange(labels.max() + 2)[:, None]) * frequencies
            joint = compute_log_marginals(CONJUGATE, values, rows, np.c_[members, np.ones(len(members))])[0]
            marginals = np.r_[compute_log_marginals(CONJUGATE, values, X[None], members[:-1])[0], 0]
            weights = np.r_[members[:-1].sum(axis=1), 1.3] / (frequencies.sum() + 1.3)
            terms.append(logsumexp(joint - marginals, b=weights))
        assert weighted.logpdf([row])[0] == pytest.approx(logsumexp(terms) - np.log(len(terms)), abs=1e-9)
