"""The kernel density baseline of the base measure study."""

import numpy as np
import pytest
from dpmm.experiments.studies.base_measure import compute_kernel_loo
from scipy import stats


def test_kernel_loo_matches_scipy_at_optimal_bandwidth():
    x = np.random.default_rng(0).normal(size=30)

    def compute_loo_score(bandwidth):
        return np.mean([np.log(stats.norm(np.delete(x, i), bandwidth).pdf(x[i]).mean()) for i in range(len(x))])

    assert compute_kernel_loo(x[:, None]).mean() == pytest.approx(
        max(map(compute_loo_score, np.linspace(0.2, 0.8, 13))), abs=2e-3
    )
