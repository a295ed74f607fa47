"""The families whose components share a covariance, and truncated and spike-and-slab hyperpriors."""

import numpy as np

from .cases import (
    CONJUGATE,
    DIAGONAL,
    INDEPENDENT,
    KNOWN,
    LOW_RANK,
    PROCESSES,
    SHARED,
    make_gamma,
    make_inverse_gamma,
    make_small_problem,
    parametrize_all_samplers,
    parametrize_round_robin,
)
from .harness import assert_exact
from .oracle import enumerate_posterior
from .problem import Spec
from .test_small_tables import add_missing_cells, round_cells

SLAB = Spec("SpikeAndSlab", variance=np.array([2.0, 1.0, 3.0]))
MEAN = Spec("Normal", mean=np.array([-0.4, 0.1, 0.6]), covariance=np.diag([1.5, 1.0, 0.8]))
TRUNCATED_DOF = make_inverse_gamma(1, 3).replace(minimum=2)
TRUNCATED_SCALES = make_gamma(np.array([2.0, 3, 4]), np.array([4.0, 3, 5])).replace(minimum=np.array([0.9, 0.2, 0.6]))
HYPERPRIORS = {
    SHARED: {"mean": MEAN, "mean_covariance": SLAB, "dof": TRUNCATED_DOF, "covariance": TRUNCATED_SCALES},
    LOW_RANK: {"mean": MEAN, "mean_covariance": SLAB, "loading_precision": make_gamma(3, 1.5)},
    CONJUGATE: {"dof": TRUNCATED_DOF, "covariance": TRUNCATED_SCALES},
    DIAGONAL: {"variance": TRUNCATED_SCALES},
    INDEPENDENT: {"mean_covariance": SLAB},
    KNOWN: {"mean_covariance": SLAB},
}


def generate_problems():
    for base, hyperpriors in HYPERPRIORS.items():
        for name, hyperprior in hyperpriors.items():
            yield f"{base}-{name}", make_small_problem(base, 3, n=4, **{name: hyperprior})
    for base in (SHARED, LOW_RANK):
        for process, d in zip(PROCESSES, [1, 2, 3, 2], strict=True):
            yield f"{base}-{process.name}", make_small_problem(base, d, process)
        yield f"{base}-missing", add_missing_cells(make_small_problem(base, 3, n=4), in_new_row=True)
        yield f"{base}-rounded", add_missing_cells(round_cells(make_small_problem(base, 2, n=4), 2.0, 1.5))
    yield "rank5", make_small_problem(LOW_RANK, 2, n=3, rank=5, loading_precision=6.0)


@parametrize_round_robin(generate_problems())
def test_one_feature(problem, sampler):
    assert_exact(enumerate_posterior(problem), sampler)


@parametrize_all_samplers(
    (base, make_small_problem(base, 3, n=4, **HYPERPRIORS[base]).replace(extra_log_points=3))
    for base in (SHARED, LOW_RANK)
)
def test_all_hyperparameters_learned(problem, sampler):
    assert_exact(enumerate_posterior(problem), sampler)
