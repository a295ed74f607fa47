"""Agreement scores and the formatting of estimates."""

import numpy as np
import pytest
from dpmm.experiments import metrics
from dpmm.experiments.tables import Estimate, format_cell
from sklearn import metrics as sklearn_metrics

import dpmm


def test_agreement_scores_match_scikit_learn():
    first, second = np.random.default_rng(0).integers(4, size=(2, 200)).cumsum(axis=0)
    assert dpmm.adjusted_rand_index(first, second) == pytest.approx(sklearn_metrics.adjusted_rand_score(first, second))
    expected = sklearn_metrics.normalized_mutual_info_score(first, second)
    assert metrics.compute_normalized_mutual_information(first, second) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("estimate", "expected"),
    [
        ((-4.2345, 0.031), "-4.23 ± 0.03"),
        ((4.2345, 0.012), "4.234 ± 0.012"),
        ((1234, 260), "1200 ± 300"),
        ((2.0, 0), "2"),
    ],
)
def test_estimate_is_rounded_to_standard_error(estimate, expected):
    assert format_cell(Estimate(*estimate)) == expected


def test_adjusted_rand_index_matches_scikit_learn():
    first, second = np.random.default_rng(0).integers(4, size=(2, 50))
    for other in (second, first // 2, first):
        assert dpmm.adjusted_rand_index(first, other) == pytest.approx(
            sklearn_metrics.adjusted_rand_score(first, other)
        )
