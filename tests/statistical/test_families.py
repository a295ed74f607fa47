"""The discrete, regression, t and product families."""

from itertools import cycle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import dpmm
from tests.helpers import SHORT_RUN

from .cases import (
    CONJUGATE,
    DIAGONAL,
    DIRICHLET,
    FINITE,
    INDEPENDENT,
    MIXTURE_OF_FINITE,
    NEW_ROWS,
    PITMAN_YOR,
    PROCESSES,
    ROWS,
    SAMPLERS,
    make_covariance,
    make_fixed_prior,
    make_gamma,
    make_inverse_gamma,
)
from .family_marginals import make_family_problem
from .harness import BiasError, assert_exact, build_object, sample_posteriors
from .oracle import compute_repeated_rows_posterior, enumerate_posterior
from .problem import Spec
from .test_blocked import SWEEP_ONLY, WITH_SPLIT_MERGE

NAN = np.nan
DRAW_COUNT = 600


def replace_prior(problem, **changes):
    """An argument whose new value is None is removed."""
    arguments = {name: value for name, value in (problem.prior.arguments | changes).items() if value is not None}
    return problem.replace(prior=Spec(problem.prior.constructor, **arguments))


def remove_cells(rows, *cells):
    rows = np.array(rows, float)
    rows[*zip(*cells, strict=True)] = NAN
    return rows


def make_categorical_prior(level_counts, concentration):
    """The levels' values are not their indices, and their prior means are not uniform."""
    return Spec(
        "DirichletCategorical",
        concentration=concentration,
        levels=[(2 * np.arange(count) - 1).tolist() for count in level_counts],
        probabilities=[(np.linspace(1, 3, count) / (2 * count)).tolist() for count in level_counts],
    )


def make_wide_categorical_problem():
    """Return 20 columns of every field width, which need two packed cells. Each uses its last level and one other."""
    rng, level_counts = np.random.default_rng(0), np.tile([2, 3, 5, 9, 20], 4)
    indices = np.where(rng.random((7, 20)) < 0.5, level_counts - 1, rng.integers(level_counts - 1))
    rows = np.where(rng.random(indices.shape) < 0.15, NAN, 2 * indices - 1)
    return make_family_problem(rows[:5], make_categorical_prior(level_counts, np.linspace(4, 9, 20)), rows[5:])


def make_student_prior(d, tail_dof=3, **changes):
    return Spec("StudentT", tail_dof=tail_dof, **make_fixed_prior(INDEPENDENT, d, **changes).arguments)


def make_regression_prior(response, p):
    return Spec(
        "LinearRegression",
        response=response,
        mean=0.3,
        kappa=0.6,
        dof=3.5,
        variance=0.4,
        covariate_mean=np.linspace(0.2, -0.3, p),
        covariate_covariance=make_covariance(p, 1.5, 0.6, 0.5),
    )


CATEGORICAL = make_family_problem(
    [[-1, 3, 7], [-1, 3, NAN], [1, -1, 1], [1, NAN, 1], [1, 1, 7]],
    make_categorical_prior([2, 3, 5], [0.4, 0.7, 0.3]),
    [[-1, 3, 7], [1, NAN, 3]],
)
WIDE_CATEGORICAL = make_wide_categorical_problem()
# Counts above 8 and counts up to 8 are scored by different algorithms.
POISSON = make_family_problem(
    [[0, 7], [3, 12], [1, 5], [4, 9], [2, 15]],
    Spec("GammaPoisson", shape=[1.5, 4], rate=[0.6, 0.5]),
    [[1, 8], [NAN, 13]],
)
EXPOSURE = make_family_problem(
    [[0, 0.5, 3], [5, 2.5, 21], [1, 1, NAN], [4, NAN, 9], [2, 0.7, 10]],
    POISSON.prior.replace(exposure=1),
    [[1, 1, 8], [NAN, 1.8, 13]],
)
BINOMIAL = make_family_problem(
    [[1, 7], [4, 10], [2, NAN], [6, 9], [0, 12]],
    Spec("BetaBinomial", a=[0.8, 3], b=[2.5, 1.2], trials=12),
    [[2, 8], [NAN, 12]],
)
TRIALS = make_family_problem(
    [[1, 5, 2, 3], [9, 20, 6, 7], [NAN, 4, 1, 2], [2, 3, 5, NAN], [0, 6, 11, 12]],
    BINOMIAL.prior.replace(trials=[1, 3]),
    [[2, 7, 3, 4], [3, NAN, 9, 14]],
)
MULTINOMIAL = make_family_problem(
    [[3, 1, 0, 1], [10, 2, 3, 4], [1, 2, 2, 0], [0, 3, 1, 2], [2, 4, 9, 3]],
    Spec("DirichletMultinomial", concentration=1.2, probabilities=[0.4, 0.3, 0.2, 0.1]),
    [[2, 1, 1, 0], [9, 3, NAN, NAN]],
)
INCOMPLETE_MULTINOMIAL = MULTINOMIAL.replace(rows=remove_cells(MULTINOMIAL.rows, (0, 3), (1, 2), (1, 3), (3, 3)))
REGRESSION = make_family_problem(ROWS[:, :3], make_regression_prior(1, 2), NEW_ROWS[:, :3])
INCOMPLETE_REGRESSION = REGRESSION.replace(rows=remove_cells(REGRESSION.rows, (1, 0), (3, 1)))
STUDENT = make_family_problem(ROWS[:4, :2], make_student_prior(2), NEW_ROWS[:1, :2], extra_log_points=-3)
UNIVARIATE_STUDENT = make_family_problem([[-1.2], [-0.8], [0.9], [4.5], [1.3]], make_student_prior(1), NEW_ROWS[:, :1])
PRODUCT = make_family_problem(
    [[3, -1.2, 0, 0.3, -1], [3, NAN, 3, -0.4, NAN], [NAN, 0.9, 1, 1.4, 1], [1, 2.1, NAN, -0.7, 1]],
    Spec(
        "Product",
        blocks=[
            ([4, 0], make_categorical_prior([2, 3], 0.6)),
            ([1, 3], make_fixed_prior(CONJUGATE, 2)),
            ([2], Spec("GammaPoisson", shape=1.5, rate=0.6)),
        ],
    ),
    [[3, 0, 1, 0.5, -1], [NAN, 1.5, 4, NAN, 1]],
)
# Both blocks learn a "concentration", so the traces have prefixes.
DISCRETE_PRODUCT = make_family_problem(
    np.column_stack([INCOMPLETE_MULTINOMIAL.rows, CATEGORICAL.rows[:, 1]]),
    Spec(
        "Product",
        blocks=[
            ([4], make_categorical_prior([3], make_gamma(2, 3))),
            ([0, 1, 2, 3], MULTINOMIAL.prior.replace(concentration=make_gamma(6, 4))),
        ],
    ),
    [[2, 1, 1, NAN, 3]],
)
NONCONJUGATE_PRODUCT = make_family_problem(
    [[-1.2, 1, 0.3, 0.5], [-0.8, 4, -0.4, 1.1], [NAN, 2, 1.4, -0.3], [2.1, NAN, -0.7, 0.2]],
    Spec(
        "Product",
        blocks=[
            ([1], Spec("BetaBinomial", a=make_gamma(3, 2), b=2.5, trials=6)),
            ([0], make_student_prior(1)),
            ([2, 3], make_regression_prior(0, 1)),
        ],
    ),
    [[0, 2, 0.5, 0.1], [NAN, 1, 0.2, NAN]],
)

GAMMA, INVERSE_GAMMA = make_gamma(3, 2), make_inverse_gamma(3, 3)
WEIGHTS = {"sample_weight": [2, 1, 1, 2]}
# Each family has a problem for each kind of sampler. Consecutive problems have different partition priors.
CASES = {
    "categorical-wide": (WIDE_CATEGORICAL, "m3_reuse"),
    "categorical-learned": (replace_prior(CATEGORICAL, concentration=make_gamma(2, 3)), "collapsed_split"),
    "categorical-symmetric": (replace_prior(CATEGORICAL, concentration=INVERSE_GAMMA, probabilities=None), "slice"),
    "categorical-weights": (CATEGORICAL.replace(rows=CATEGORICAL.rows[:4], **WEIGHTS), "m1"),
    "poisson-fixed": (POISSON, "collapsed_split"),
    "poisson-exposure": (EXPOSURE, "collapsed_split"),
    "poisson-shape_and_rate": (replace_prior(POISSON, shape=GAMMA, rate=make_gamma(3, 6)), "m3_reuse"),
    "poisson-tied_shape": (replace_prior(EXPOSURE, shape=INVERSE_GAMMA, rate=None, mean=[2, 9]), "slice_split"),
    "poisson-weights": (POISSON.replace(rows=remove_cells(POISSON.rows[:4], (0, 1), (2, 0)), **WEIGHTS), "m1"),
    "binomial-a_and_b": (replace_prior(BINOMIAL, a=GAMMA, b=INVERSE_GAMMA), "collapsed_split"),
    "binomial-trials": (TRIALS, "m1"),
    "binomial-tied_a": (replace_prior(TRIALS, a=GAMMA, b=None, mean=[0.3, 0.7]), "m3_reuse"),
    "binomial-tied_b": (replace_prior(BINOMIAL, a=None, b=GAMMA, mean=[0.3, 0.7]), "slice"),
    "multinomial-missing": (INCOMPLETE_MULTINOMIAL, "collapsed_split"),
    "multinomial-learned": (replace_prior(MULTINOMIAL, concentration=GAMMA), "m1"),
    "multinomial-symmetric": (replace_prior(MULTINOMIAL, probabilities=None), "m3_reuse"),
    "multinomial-missing_learned": (replace_prior(INCOMPLETE_MULTINOMIAL, concentration=make_gamma(6, 4)), "slice"),
    "regression-learned": (
        replace_prior(REGRESSION, kappa=make_gamma(2, 3), dof=make_gamma(3, 0.8), variance=make_inverse_gamma(3, 1)),
        "collapsed_split",
    ),
    "regression-missing": (INCOMPLETE_REGRESSION, "m1_reuse_split"),
    "regression-rounded": (INCOMPLETE_REGRESSION.replace(resolution=[0, 2, 0], extra_log_points=-3), "collapsed_split"),
    "regression-variance": (replace_prior(REGRESSION, variance=make_gamma(2, 4)), "slice"),
    "regression-weights": (REGRESSION.replace(rows=REGRESSION.rows[:4], **WEIGHTS), "m1"),
    "student-univariate": (UNIVARIATE_STUDENT, "m1_reuse_split"),
    "student-learned": (replace_prior(STUDENT, tail_dof=make_gamma(3, 1), dof=make_gamma(3, 0.8)), "slice_split"),
    "student-missing": (
        STUDENT.replace(rows=remove_cells(STUDENT.rows, (1, 0)), new_rows=np.array([[NAN, 0.5]]), extra_log_points=-2),
        "m1",
    ),
    "student-rounded": (STUDENT.replace(resolution=[2, 1.5], new_rows=()), "m3_reuse"),
    "product-collapsed": (PRODUCT, "collapsed_split"),
    "product-auxiliaries": (PRODUCT, "m1"),
    "product-discrete": (DISCRETE_PRODUCT, "slice_split"),
    "product-nonconjugate": (NONCONJUGATE_PRODUCT, "m1_reuse_split"),
}


@pytest.mark.parametrize(("name", "process"), [*zip(CASES, cycle(PROCESSES))], ids=[*CASES])
def test_small_table(name, process):
    problem, sampler_name = CASES[name]
    assert_exact(enumerate_posterior(problem.replace(process=process)), SAMPLERS[sampler_name][0], draws=DRAW_COUNT)


def test_packed_cells(instruction_set):
    assert_exact(enumerate_posterior(WIDE_CATEGORICAL), SAMPLERS["collapsed_split"][0], draws=DRAW_COUNT)


def make_repeated_problem(rows, prior):
    """The components overlap, and there are several tiles under every instruction set."""
    return make_family_problem(np.repeat(rows, [9, 7, 5], axis=0), prior)


WIDE_COVARIANCE = {"dof": 6, "covariance": np.array([[2.0]])}
REPEATED_PROBLEMS = {
    "categorical": make_repeated_problem(
        [[-1, 3, 7, 15, 37], [1, 3, 1, 15, 5], [1, -1, 7, 3, 37]], make_categorical_prior([2, 3, 5, 9, 20], 15)
    ),
    "poisson": make_repeated_problem([[0, 0.5, 2], [2, 1, 9], [6, 1.5, 11]], EXPOSURE.prior),
    "binomial": make_repeated_problem([[2, 9], [4, 10], [3, 7]], BINOMIAL.prior),
    "multinomial": make_repeated_problem([[3, 1, 0, 1], [9, 4, 3, 2], [1, 2, 2, 0]], MULTINOMIAL.prior),
    "regression": make_repeated_problem(ROWS[[0, 1, 4], :3], REGRESSION.prior.replace(dof=20, variance=1.5, kappa=2)),
    "student": make_repeated_problem([[-1.2], [-0.4], [2.1]], make_student_prior(1, **WIDE_COVARIANCE)),
    # Alone, the conjugate block would be overrelaxed.
    "product": make_repeated_problem(
        [[-1.2, 1, 0.3], [-0.8, 3, -0.9], [1.8, 2, 1.2]],
        Spec(
            "Product",
            blocks=[
                ([2], make_fixed_prior(DIAGONAL, 1, **WIDE_COVARIANCE)),
                ([0], make_fixed_prior(INDEPENDENT, 1, **WIDE_COVARIANCE)),
                ([1], Spec("GammaPoisson", shape=1.5, rate=0.6)),
            ],
        ),
    ),
}
BLOCKED_PROCESSES = [*(process.replace(alpha=3.0) for process in (DIRICHLET, FINITE, PITMAN_YOR)), MIXTURE_OF_FINITE]
BLOCKED_PROBLEMS = [
    problem.replace(process=process) for problem, process in zip(REPEATED_PROBLEMS.values(), cycle(BLOCKED_PROCESSES))
]


@pytest.mark.parametrize("problem", BLOCKED_PROBLEMS, ids=REPEATED_PROBLEMS)
def test_blocked_with_repeated_rows(problem, instruction_set):
    """The block move is disabled in a chain that starts with one component, or with well-separated ones."""
    posteriors = sample_posteriors(problem, SWEEP_ONLY, fit_count=10, thin=1, draws=20)
    assert any(posterior.diagnostics().acceptances["label"] for posterior in posteriors)
    assert_exact(compute_repeated_rows_posterior(problem), SWEEP_ONLY, draws=DRAW_COUNT)


@pytest.mark.parametrize("problem", [PRODUCT, NONCONJUGATE_PRODUCT], ids=["conjugate", "nonconjugate"])
def test_blocked_with_missing_cells(problem, baseline_instruction_set):
    assert_exact(enumerate_posterior(problem), WITH_SPLIT_MERGE, draws=DRAW_COUNT)


def test_incomplete_regression_row_has_density_one():
    posterior = dpmm.sample(REGRESSION.rows, build_object(REGRESSION.prior), **SHORT_RUN)
    assert_allclose(posterior.logpdf([[0.4, 0.2, NAN], [0.4, NAN, 1]]), 0, atol=1e-12)


@pytest.mark.parametrize("a", [1e8, 1e12])
def test_concentrated_beta_prior_gives_binomial_density(a):
    """The rising factorials have bases of `a` / `mean`. A learned `a` can be as large."""
    posterior = dpmm.sample([[0], [1], [0], [2]], dpmm.BetaBinomial(a, trials=10_000, mean=1e-4), **SHORT_RUN)
    successes = np.array([0, 1, 3])
    assert_allclose(posterior.logpdf(successes[:, None]), stats.binom.logpmf(successes, 10_000, 1e-4), atol=1e-6)


# The sampled problem, and the problem whose posterior is the incorrect target.
PERTURBATIONS = {
    "categorical": (CATEGORICAL, replace_prior(CATEGORICAL, concentration=[0.5, 0.9, 0.4])),
    "poisson": (EXPOSURE, replace_prior(EXPOSURE, shape=[1.8, 4])),
    "binomial": (TRIALS, replace_prior(TRIALS, b=[2.5, 1.5])),
    "multinomial": (
        INCOMPLETE_MULTINOMIAL,
        INCOMPLETE_MULTINOMIAL.replace(rows=np.nan_to_num(INCOMPLETE_MULTINOMIAL.rows)),
    ),
    "regression": (REGRESSION, replace_prior(REGRESSION, kappa=0.8)),
    "student": (UNIVARIATE_STUDENT, replace_prior(UNIVARIATE_STUDENT, tail_dof=4)),
    "product": (PRODUCT, PRODUCT.replace(rows=remove_cells(PRODUCT.rows, (2, 2)))),
}


@pytest.mark.parametrize(("problem", "perturbed"), PERTURBATIONS.values(), ids=PERTURBATIONS)
def test_perturbed_target_raises_bias_error(problem, perturbed):
    with pytest.raises(BiasError):
        assert_exact(enumerate_posterior(perturbed).replace(problem=problem), SAMPLERS["m3_reuse"][0], draws=DRAW_COUNT)
