"""The samplers, bases and partition priors that the tests combine."""

from collections import deque

import numpy as np
import pytest
from scipy import stats

from .problem import Problem, Spec

CONJUGATE, INDEPENDENT, KNOWN, DIAGONAL = "NormalWishart", "IndependentNormalWishart", "KnownCovariance", "NormalGamma"
BASES = [CONJUGATE, INDEPENDENT, KNOWN, DIAGONAL]
SHARED, LOW_RANK = "SharedCovariance", "LowRankCovariance"
ALL_BASES = [*BASES, SHARED, LOW_RANK]
COLLAPSIBLE_BASES = [CONJUGATE, KNOWN, DIAGONAL, SHARED]


def make_algorithm8(m, auxiliary="both", reuse=False, split_merge=0):
    return Spec("Algorithm8", m=m, auxiliary=auxiliary, reuse=reuse, split_merge=split_merge)


# Each sampler and the bases it supports. A large `split_merge` keeps the Gibbs scan from masking a biased move.
SAMPLERS = {
    "collapsed": (Spec("Collapsed", split_merge=0), COLLAPSIBLE_BASES),
    "collapsed_split": (Spec("Collapsed", split_merge=3), COLLAPSIBLE_BASES),
    "m1": (make_algorithm8(1), ALL_BASES),
    "m3_reuse": (make_algorithm8(3, reuse=True), ALL_BASES),
    "m1_reuse_split": (make_algorithm8(1, reuse=True, split_merge=8), ALL_BASES),
    "slice": (Spec("Slice", split_merge=0), ALL_BASES),
    "slice_split": (Spec("Slice", split_merge=3), ALL_BASES),
    "m2_mean": (make_algorithm8(2, "mean"), [INDEPENDENT]),
    "m1_mean_reuse": (make_algorithm8(1, "mean", reuse=True), [INDEPENDENT]),
    "m1_precision": (make_algorithm8(1, "precision"), [INDEPENDENT]),
    "m2_precision_reuse_split": (make_algorithm8(2, "precision", reuse=True, split_merge=8), [INDEPENDENT]),
}


def get_samplers(base):
    return {name: sampler for name, (sampler, bases) in SAMPLERS.items() if base in bases}


def parametrize_all_samplers(problems):
    """Parametrise a test by (name, problem) pairs, each with every sampler that supports its base."""
    return parametrize_cases(problems, lambda base: get_samplers(base).items())


def parametrize_round_robin(problems, start=0):
    """Parametrise a test with one sampler per problem, cycling through those that support its base."""
    queues = {base: deque(get_samplers(base).items()) for base in ALL_BASES}
    for shift, queue in enumerate(queues.values()):
        queue.rotate(1 - start - shift)

    def get_next_sampler(base):
        queues[base].rotate(-1)
        return [queues[base][0]]

    return parametrize_cases(problems, get_next_sampler)


def parametrize_cases(problems, select_samplers):
    cases = [
        pytest.param(problem, sampler, id=f"{name}-{sampler_name}")
        for name, problem in problems
        for sampler_name, sampler in select_samplers(problem.prior.name)
    ]
    return pytest.mark.parametrize(("problem", "sampler"), cases)


def make_gamma(shape, rate):
    return Spec("Gamma", shape=shape, rate=rate)


def make_inverse_gamma(shape, scale):
    return Spec("InverseGamma", shape=shape, scale=scale)


DIRICHLET = Spec("DirichletProcess", alpha=1.3)
FINITE = Spec("FiniteDirichlet", alpha=1.3, components=3)
PITMAN_YOR = Spec("PitmanYor", alpha=1.3, discount=0.25)
MIXTURE_OF_FINITE = Spec("MixtureOfFiniteMixtures", alpha=0.7, components=stats.poisson(2.5, loc=1))
PROCESSES = [DIRICHLET, FINITE, PITMAN_YOR, MIXTURE_OF_FINITE]

ROWS = np.array(
    [
        [-1.2, 0.3, 0.5, -0.2, 0.9, 0.1, -0.6],
        [-0.8, -0.4, 1.1, 0.4, 0.2, -0.5, -0.3],
        [0.9, 1.4, -0.3, 0.8, -0.4, 0.6, 0.2],
        [2.1, -0.7, 0.2, -0.9, 0.1, 0.9, 0.7],
        [1.3, 0.8, -0.9, 0.3, -0.7, 0.2, 0.9],
    ]
)
NEW_ROWS = np.array([[0.0, 0.5, 0.1, -0.3, 0.4, 0.2, 0.0], [2.4, -1.1, 0.9, 0.5, -0.2, 1.0, 0.3]])


def make_covariance(d, first_variance, last_variance, correlation):
    """Return an AR(1) covariance with unequal variances, so that a transposed or inverted factor is detected."""
    sd = np.sqrt(np.linspace(first_variance, last_variance, d))
    return np.outer(sd, sd) * correlation ** np.abs(np.subtract.outer(np.arange(d), np.arange(d)))


def make_fixed_prior(base, d, **changes):
    """Return a prior with fixed hyperparameters. Entries of `changes` that `base` does not take are ignored."""
    values = {
        "mean": np.linspace(0.5, -0.2, d),
        "kappa": 0.4,
        "mean_covariance": make_covariance(d, 2.0, 1.0, -0.3),
        "dof": d + 1.5,
        "covariance": make_covariance(d, 0.6, 0.9, 0.4),
    } | changes
    values["variance"] = np.diag(values["covariance"])
    arguments = {
        CONJUGATE: ["mean", "kappa", "dof", "covariance"],
        INDEPENDENT: ["mean", "mean_covariance", "dof", "covariance"],
        KNOWN: ["mean", "mean_covariance", "covariance"],
        DIAGONAL: ["mean", "kappa", "dof", "variance"],
        SHARED: ["mean", "mean_covariance", "dof", "covariance"],
        LOW_RANK: ["rank", "mean", "mean_covariance", "loading_precision", "dof", "variance"],
    }
    if base == LOW_RANK:
        values |= {
            "rank": max(d - 1, 1),
            "loading_precision": 2.0,
            "mean_covariance": np.diag(values["mean_covariance"]),
        }
    return Spec(base, **{name: values[name] for name in arguments[base]})


def make_small_problem(base, d, process=DIRICHLET, n=5, **hyperpriors):
    return Problem(ROWS[:n, :d], make_fixed_prior(base, d).replace(**hyperpriors), process, NEW_ROWS[:, :d])


def list_hyperpriors(base, d):
    """Return the supported hyperpriors for each argument of `base`."""
    covariance = make_covariance(d, 1.5, 0.8, 0 if base == DIAGONAL else 0.5)
    per_column = make_gamma(np.linspace(2, 4, d), np.linspace(4, 3, d))
    choices = {
        "mean": [Spec("Normal", mean=np.linspace(-0.4, 0.6, d), covariance=covariance), Spec("Flat")],
        "kappa": [make_gamma(2, 3)],
        "mean_covariance": [Spec("InverseWishart", dof=d + 2.5, scale=3 * covariance)],
        "dof": [make_gamma(3, 0.8), make_inverse_gamma(2, 5)],
        "covariance": [] if base == KNOWN else [Spec("Wishart", dof=d + 4.5, scale=covariance / 12), per_column],
        "variance": [make_gamma(2, 3), per_column],
    }
    return {name: choices[name] for name in make_fixed_prior(base, d).arguments if choices[name]}
