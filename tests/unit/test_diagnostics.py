"""Convergence diagnostics of given traces."""

import numpy as np
import pytest

from dpmm.summaries.convergence import Mixing, compute_mixing


@pytest.mark.parametrize(("values", "is_converged"), [([3, 3], True), ([3, 4], False)])
def test_constant_traces_converge_only_if_equal(values, is_converged):
    assert (not compute_mixing(np.outer(values, np.ones(500))).list_failures()) == is_converged


@pytest.mark.parametrize(
    ("mixing", "expected"),
    [
        (Mixing(1.01, 400), []),
        (Mixing(1.01, 99.7), ["ESS 99 < 100"]),
        (Mixing(1.2, 400), ["R-hat 1.200 > 1.05"]),
        (Mixing(1.2, np.nan, max_rhat=1.25), []),
    ],
)
def test_only_failed_statistics_are_listed(mixing, expected):
    assert mixing.list_failures() == expected
    assert (mixing.estimate_shortfall(chain_count=4) > 1) == bool(expected)
