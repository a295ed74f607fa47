"""The Blocked sampler, with blocks and scans so small that both are far from a full Gibbs sweep."""

import numpy as np
import pytest

import dpmm
from tests.helpers import assert_identical

from .cases import (
    ALL_BASES,
    BASES,
    CONJUGATE,
    DIAGONAL,
    DIRICHLET,
    PROCESSES,
    ROWS,
    make_covariance,
    make_fixed_prior,
    make_small_problem,
)
from .harness import assert_exact
from .oracle import compute_repeated_rows_posterior, enumerate_posterior, factorise_posterior
from .problem import Problem, Spec
from .test_many_rows import BLOCK_SIZE, make_repeated_rows, make_separated_blocks
from .test_small_tables import add_missing_cells, make_all_learned_problem, round_cells

SWEEP_ONLY = Spec("Blocked", block_rows=16, scan_rows=1, split_merge=0)
WITH_SPLIT_MERGE = Spec("Blocked", block_rows=32, scan_rows=1, split_merge=64)  # most proposals are skipped


def make_overlapping_rows(base, d, counts, process):
    """With so few degrees of freedom, a component's covariance depends on its rows, which tests its overrelaxation."""
    rows = np.repeat(ROWS[[0, 1, 4]][:, :d], counts, axis=0)
    return Problem(rows, make_fixed_prior(base, d, dof=d + 4, covariance=make_covariance(d, 3.0, 5.0, 0.4)), process)


@pytest.mark.parametrize(("base", "d"), [(CONJUGATE, 3), (DIAGONAL, 2)])
def test_overlapping_components(base, d, instruction_set):
    problem = make_overlapping_rows(base, d, [14, 11, 9], DIRICHLET.replace(alpha=2.5))
    assert_exact(compute_repeated_rows_posterior(problem), SWEEP_ONLY, thin=4)


@pytest.mark.parametrize(("base", "process"), [*zip(BASES, PROCESSES[::-1], strict=True)])
def test_large_overlapping_components(base, process):
    problem = make_repeated_rows(base, 1, [61, 40], process)
    assert_exact(compute_repeated_rows_posterior(problem), WITH_SPLIT_MERGE, thin=4)


def test_separated_blocks(instruction_set):
    assert_exact(factorise_posterior(make_separated_blocks(CONJUGATE), BLOCK_SIZE), SWEEP_ONLY)


@pytest.mark.parametrize("row_count", [96, 89], ids=["full_tiles", "padded_tile"])
def test_resumed_run_is_identical(row_count, tmp_path):
    """Resuming renumbers the slots, on which the partial scan must not depend."""
    arguments = np.random.default_rng(0).normal(size=(row_count, 2)), dpmm.IndependentNormalWishart()
    options = {"sampler": dpmm.Blocked(), "chains": 4, "warmup": 40, "thin": 1, "seed": 0, "progress": False}
    expected = dpmm.sample(*arguments, draws=160, **options)
    dpmm.sample(*arguments, draws=100, checkpoint=tmp_path / "checkpoint.npz", **options)
    assert_identical(dpmm.sample(*arguments, draws=160, checkpoint=tmp_path / "checkpoint.npz", **options), expected)


# With two lanes, a table that can be enumerated has tiles of both parities.
@pytest.mark.parametrize(("base", "process"), [*zip(ALL_BASES, PROCESSES * 2, strict=False)])
def test_small_table(base, process, baseline_instruction_set):
    assert_exact(enumerate_posterior(make_small_problem(base, 2, process)), SWEEP_ONLY)


@pytest.mark.parametrize(
    "problem",
    [
        make_all_learned_problem(CONJUGATE),
        add_missing_cells(make_small_problem(CONJUGATE, 2, n=4)),
        round_cells(make_small_problem(CONJUGATE, 2, n=4), 1.5, 1.5),
        make_small_problem(CONJUGATE, 2).replace(point_masses={0: float(np.max(ROWS[:, 0]))}),
    ],
    ids=["hyperpriors", "missing", "rounded", "point_mass"],
)
def test_other_moves_between_overrelaxation_steps(problem, baseline_instruction_set):
    assert_exact(enumerate_posterior(problem), WITH_SPLIT_MERGE)
