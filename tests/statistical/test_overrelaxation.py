"""A chain's overrelaxed parameters, which its records do not show, against the normal–Wishart posterior."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import dpmm
from dpmm.families.context import Components
from dpmm.inference.chain_builder import ChainBuilder
from tests.helpers import resolve_model

from .cases import ROWS

X, KAPPA, DOF, SCALE = ROWS[:, :3], 0.5, 6, 0.7
DRAW_COUNT, THIN = 5000, 25
MIN_P_VALUE = 1e-5


def iterate_parameters(family):
    """Yield the mean and the covariance matrix of the only component, after every THIN sweeps and one more."""
    model = resolve_model(X, family(0, KAPPA, DOF, SCALE), dpmm.Blocked(split_merge=0))
    model = replace(model, partition_prior=dpmm.FiniteDirichlet(1, components=1))
    handle = ChainBuilder(model).build_chain(np.random.SeedSequence(0), np.zeros(len(X), int))
    handle.chain.moves[1].set_state({"row_caps": np.ones(len(X))})  # a full scan would replace the blocked sweep
    for sweep_count in [THIN, 1] * DRAW_COUNT:
        handle.chain.advance(sweep_count)
        components = Components(model.context, handle.take_snapshot().parameters, np.arange(1), is_predictive=False)
        mean, covariance = (values[0] for values in model.family.decode_parameters(components).values())
        yield mean, covariance if covariance.ndim == 2 else np.diag(covariance)


@pytest.mark.parametrize("family", [dpmm.NormalWishart, dpmm.NormalGamma])
def test_overrelaxed_parameters_have_posterior_distribution(family):
    n, d = X.shape
    location = X.sum(axis=0) / (KAPPA + n)
    scatter = DOF * SCALE * np.eye(d) + X.T @ X - (KAPPA + n) * np.outer(location, location)
    means, covariances = map(np.array, zip(*iterate_parameters(family), strict=True))
    deviations, precisions = means[::2] - location, np.linalg.inv(covariances[::2])

    distances = (KAPPA + n) * np.einsum("ni,nij,nj->n", deviations, precisions, deviations)
    assert stats.kstest(distances, stats.chi2(d).cdf).pvalue > MIN_P_VALUE
    traces = np.einsum("ij,nji->n", scatter, precisions)
    assert stats.kstest(traces, stats.chi2((DOF + n) * d).cdf).pvalue > MIN_P_VALUE
    assert stats.spearmanr(means[::2, 0], means[1::2, 0]).statistic < -0.7
