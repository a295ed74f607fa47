"""Every sampler, base, partition prior and hyperprior, on tables small enough to enumerate."""

import numpy as np

from .cases import (
    BASES,
    CONJUGATE,
    DIAGONAL,
    DIRICHLET,
    INDEPENDENT,
    KNOWN,
    PROCESSES,
    ROWS,
    list_hyperpriors,
    make_gamma,
    make_inverse_gamma,
    make_small_problem,
    parametrize_all_samplers,
    parametrize_round_robin,
)
from .harness import assert_exact
from .oracle import enumerate_posterior
from .problem import Spec

DIMENSIONS = [1, 2, 3, 2]


def generate_fixed_problems():
    """A Latin square: each base is paired with every partition prior and every dimension."""
    for shift, base in enumerate(BASES):
        for process, d in zip(PROCESSES, np.roll(DIMENSIONS, shift), strict=True):
            yield f"{base}-{process.name}-d{d}", make_small_problem(base, d, process)


def generate_learned_alpha_problems():
    for shift, alpha in enumerate([make_gamma(2, 1.5), make_inverse_gamma(2, 2)]):
        for process, base in zip(PROCESSES, np.roll(BASES, shift), strict=True):
            yield f"{base}-{process.name}-{alpha.name}", make_small_problem(str(base), 2, process.replace(alpha=alpha))


def generate_single_hyperprior_problems():
    for base in BASES:
        for name in list_hyperpriors(base, 1):
            for choice, d in enumerate([3, 2][: len(list_hyperpriors(base, 1)[name])]):
                hyperprior = list_hyperpriors(base, d)[name][choice]
                yield f"{base}-{name}-{hyperprior.name}-d{d}", make_small_problem(base, d, n=4, **{name: hyperprior})


def make_all_learned_problem(base, **fixed_hyperparameters):
    hyperpriors = {name: choices[-1] for name, choices in list_hyperpriors(base, 2).items()} | fixed_hyperparameters
    return make_small_problem(base, 2, DIRICHLET.replace(alpha=make_gamma(2, 1.5)), n=4, **hyperpriors)


def generate_heavy_tailed_problems():
    """Görür and Rasmussen's hierarchy, under which neither α nor β has a mean."""
    variance = [[ROWS[:4, 0].var()]]
    process = DIRICHLET.replace(alpha=make_inverse_gamma(0.5, 0.5))
    shared = {
        "mean": Spec("Normal", mean=[ROWS[:4, 0].mean()], covariance=variance),
        "dof": make_inverse_gamma(0.5, 0.5),
        "covariance": Spec("Wishart", dof=1, scale=variance),
    }
    yield CONJUGATE, make_small_problem(CONJUGATE, 1, process, n=4, kappa=make_gamma(0.25, 0.5), **shared)
    mean_covariance = Spec("InverseWishart", dof=1, scale=variance)
    yield INDEPENDENT, make_small_problem(INDEPENDENT, 1, process, n=4, mean_covariance=mean_covariance, **shared)


def add_missing_cells(problem, in_new_row=False):
    """Use a non-monotone missingness pattern, for which the conjugate marginal likelihood has no closed form."""
    rows, new_rows = problem.rows.copy(), problem.new_rows.copy()
    rows[0, 1:] = rows[2, 0] = np.nan
    if in_new_row:
        new_rows[1, 0] = np.nan
    return problem.replace(rows=rows, new_rows=new_rows)


def round_cells(problem, *resolution):
    """Round each column to its `resolution`, or not at all if 0. Wide intervals make midpoint imputation detectable."""
    rows = problem.rows.copy()
    for j in np.flatnonzero(resolution):
        rows[:, j] = resolution[j] * np.round(rows[:, j] / resolution[j])
    return problem.replace(rows=rows, resolution=list(resolution))


def generate_latent_cell_problems():
    for base in BASES:
        yield f"{base}-missing", add_missing_cells(make_small_problem(base, 3, n=4), in_new_row=True)
        yield f"{base}-rounded", round_cells(make_small_problem(base, 1, n=4), 2.0)
        yield f"{base}-learned", add_missing_cells(round_cells(make_all_learned_problem(base, mean=[0.5, 0.0]), 2.0, 0))


@parametrize_all_samplers(generate_fixed_problems())
def test_fixed_hyperparameters(problem, sampler):
    assert_exact(enumerate_posterior(problem), sampler)


@parametrize_round_robin(((base, make_small_problem(base, 7)) for base in BASES), start=2)
def test_seven_columns(problem, sampler):
    assert_exact(enumerate_posterior(problem), sampler)


def make_small_scale_problem(base):
    """Return a problem with densities far above 1 and a partially filled last tile."""
    problem, unit = make_small_problem(base, 1), 1e-3
    powers = {"mean": 1, "mean_covariance": 2, "covariance": 2, "variance": 2}
    scaled = {name: value * unit ** powers.get(name, 0) for name, value in problem.prior.arguments.items()}
    return problem.replace(rows=problem.rows[:3] * unit, new_rows=problem.new_rows * unit, prior=Spec(base, **scaled))


@parametrize_all_samplers((base, make_small_scale_problem(base)) for base in [CONJUGATE, INDEPENDENT])
def test_small_scale(problem, sampler):
    assert_exact(enumerate_posterior(problem), sampler)


@parametrize_round_robin(generate_learned_alpha_problems())
def test_learned_alpha(problem, sampler):
    assert_exact(enumerate_posterior(problem), sampler)


@parametrize_round_robin(generate_single_hyperprior_problems())
def test_one_learned_hyperparameter(problem, sampler):
    assert_exact(enumerate_posterior(problem), sampler)


@parametrize_all_samplers((base, make_all_learned_problem(base)) for base in [CONJUGATE, INDEPENDENT])
def test_all_hyperparameters_learned(problem, sampler):
    assert_exact(enumerate_posterior(problem), sampler)


@parametrize_round_robin((base, make_all_learned_problem(base)) for base in [KNOWN, DIAGONAL])
def test_all_hyperparameters_learned_for_known_and_diagonal_bases(problem, sampler):
    assert_exact(enumerate_posterior(problem), sampler)


@parametrize_round_robin(generate_heavy_tailed_problems(), start=1)
def test_heavy_tailed_hyperpriors(problem, sampler):
    assert_exact(enumerate_posterior(problem), sampler)


@parametrize_round_robin(generate_latent_cell_problems())
def test_latent_cells(problem, sampler):
    assert_exact(enumerate_posterior(problem), sampler)


@parametrize_all_samplers(
    (base, add_missing_cells(round_cells(make_small_problem(base, 2, n=4), 2.0, 1.5)))
    for base in [CONJUGATE, INDEPENDENT]
)
def test_missing_and_rounded_cells_together(problem, sampler):
    assert_exact(enumerate_posterior(problem), sampler)
