"""Posteriors computed by other programs, which both the oracle and the samplers must reproduce."""

from dataclasses import dataclass

import numpy as np

from .cases import CONJUGATE, DIAGONAL, DIRICHLET, FINITE, INDEPENDENT, KNOWN, PITMAN_YOR, make_fixed_prior, make_gamma
from .problem import Problem


@dataclass
class Reference:
    problem: Problem
    n_clusters_pmf: list
    first_row_coclustering: list
    logpdf: float
    tolerance: float = 0.00005  # four decimals


def make_six_row_problem(base, process=DIRICHLET):
    rows = np.array([[-1.2, 0.3], [-0.8, -0.4], [-1.5, -0.1], [0.9, 1.4], [1.3, 0.8], [2.6, -0.7]])
    prior = make_fixed_prior(
        base,
        d=2,
        mean=[0.5, 0.0],
        kappa=0.3,
        mean_covariance=[[2.0, 0.3], [0.3, 1.0]],
        dof=3.5,
        covariance=[[0.6, 0.2], [0.2, 0.9]],
    )
    return Problem(rows, prior, process, new_rows=np.array([[0.0, 0.5]]))


REFERENCES = {
    "conjugate": Reference(
        make_six_row_problem(CONJUGATE),
        [0.051, 0.3578, 0.4048, 0.1597, 0.0252, 0.0015],
        [0.7232, 0.7691, 0.3777, 0.3338, 0.1426],
        -2.5227,
    ),
    "independent": Reference(
        make_six_row_problem(INDEPENDENT),
        [0.0297, 0.2679, 0.4123, 0.2323, 0.0534, 0.0044],
        [0.617, 0.6698, 0.3166, 0.2681, 0.1211],
        -2.584,
        tolerance=0.001,
    ),
    "known": Reference(
        make_six_row_problem(KNOWN),
        [0.0008, 0.1484, 0.4297, 0.3225, 0.09, 0.0085],
        [0.617, 0.677, 0.2323, 0.1334, 0.0055],
        -2.4686,
    ),
    "diagonal": Reference(
        make_six_row_problem(DIAGONAL),
        [0.0556, 0.2824, 0.4285, 0.1967, 0.0347, 0.0022],
        [0.7127, 0.7477, 0.244, 0.2401, 0.1594],
        -2.6369,
    ),
    "learned_alpha": Reference(
        make_six_row_problem(CONJUGATE, DIRICHLET.replace(alpha=make_gamma(2, 4))),
        [0.2531, 0.4737, 0.2194, 0.0482, 0.0054, 0.0003],
        [0.8488, 0.8754, 0.5876, 0.5509, 0.3503],
        -2.3559,
    ),
    "finite": Reference(
        make_six_row_problem(CONJUGATE, FINITE),
        [0.1285, 0.6488, 0.2227, 0.0, 0.0, 0.0],
        [0.8561, 0.8848, 0.5243, 0.4737, 0.2507],
        -2.3831,
    ),
    "pitman_yor": Reference(
        make_six_row_problem(CONJUGATE, PITMAN_YOR),
        [0.0289, 0.2261, 0.3703, 0.2685, 0.0922, 0.0141],
        [0.6255, 0.6775, 0.3028, 0.2643, 0.1009],
        -2.6262,
    ),
}

# Neal (2000), section 8.
NEAL = Problem(
    np.array([-1.48, -1.40, -1.16, -1.08, -1.02, 0.14, 0.51, 0.53, 0.78])[:, None],
    make_fixed_prior(KNOWN, d=1, mean=[0.0], mean_covariance=[[1.0]], covariance=[[0.01]]),
    DIRICHLET.replace(alpha=1.0),
)
NEAL_MEAN_K = 4.471451
