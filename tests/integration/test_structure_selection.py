"""The default fit chooses its covariance structure and its starting point from the data."""

import numpy as np
import pytest

import dpmm
from dpmm import adjusted_rand_index
from tests.helpers import SHORT_RUN, assert_identical

RUN = {"draws": 100, "warmup": 100, "seed": 1}


def generate_hidden_groups(n, d, separation):
    """Return three groups that differ in one column."""
    X, labels = np.random.default_rng([n, d]).normal(size=(n, d)), np.arange(n) % 3
    X[:, d // 2] += separation * labels
    return X, labels


def generate_factor_groups(n, d, group_count, rank):
    rng = np.random.default_rng([n, d])
    labels = rng.integers(group_count, size=n)
    factors = rng.normal(size=(n, rank)) @ rng.normal(size=(rank, d))
    return rng.normal(size=(group_count, d))[labels] + 0.5 * factors + rng.normal(size=(n, d)), labels


@pytest.mark.parametrize("separation", [10, 100])
@pytest.mark.parametrize(
    "prior",
    [None, dpmm.NormalWishart(), dpmm.IndependentNormalWishart(), dpmm.NormalGamma(), dpmm.SharedCovariance()],
    ids=repr,
)
def test_groups_in_one_of_eight_columns_are_recovered(prior, separation):
    X, labels = generate_hidden_groups(96, 8, separation)
    assert adjusted_rand_index(dpmm.sample(X, prior, **RUN).partition(), labels) > 0.95


@pytest.mark.slow
def test_groups_in_one_of_many_columns_are_recovered_and_column_is_identified():
    X, labels = generate_hidden_groups(150, 200, 10)
    posterior = dpmm.sample(X, **RUN)
    assert adjusted_rand_index(posterior.partition(), labels) == 1
    is_relevant = posterior.trace["mean_covariance"] == posterior.prior.mean_covariance.variance
    assert np.flatnonzero(is_relevant.mean(axis=(0, 1)) > 0.5).tolist() == [100]


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(250, 110, 1, 4), (60, 500, 1, 2), (500, 200, 5, 10)], ids=str)
def test_shared_factors_are_not_clusters(shape):
    X, labels = generate_factor_groups(*shape)
    posterior = dpmm.sample(X, **RUN)
    assert isinstance(posterior.prior, dpmm.LowRankCovariance)
    assert adjusted_rand_index(posterior.partition(), labels) == 1


@pytest.mark.slow
def test_structure_depends_on_data_and_not_on_column_count():
    shared, labels = generate_factor_groups(600, 25, 4, 15)
    rng = np.random.default_rng(0)
    separate = np.matvec(rng.normal(size=(4, 25, 25))[labels], rng.normal(size=(600, 25))) + 10 * labels[:, None]
    assert isinstance(dpmm.sample(shared, **SHORT_RUN).prior, dpmm.SharedCovariance)
    assert isinstance(dpmm.sample(separate, **SHORT_RUN).prior, dpmm.NormalWishart)


def test_selected_structure_supports_requested_sampler():
    X, _ = generate_factor_groups(40, 60, 1, 2)
    assert isinstance(dpmm.sample(X, **SHORT_RUN).prior, dpmm.LowRankCovariance)
    assert isinstance(dpmm.sample(X, sampler=dpmm.Collapsed(), **SHORT_RUN).prior, dpmm.NormalGamma)


def test_checkpoint_resumes_selected_structure(tmp_path):
    (X, _), settings = generate_factor_groups(40, 60, 1, 2), {"warmup": 70, "chains": 2, "seed": 0}
    dpmm.sample(X, **settings, draws=10, checkpoint=tmp_path / "chains.npz")
    resumed = dpmm.sample(X, **settings, draws=30, checkpoint=tmp_path / "chains.npz")
    assert isinstance(resumed.prior, dpmm.LowRankCovariance)
    assert_identical(resumed, dpmm.sample(X, **settings, draws=30))


def test_simulated_galaxies_stay_near_data(galaxies_posterior):
    simulated = galaxies_posterior.simulate(20_000, seed=0)
    assert -40 < simulated.min() < simulated.max() < 85  # within twice the data's range of them
    assert simulated.std() == pytest.approx(galaxies_posterior.data.std(), rel=0.1)


def test_groups_of_very_different_spread_keep_their_variances():
    rng = np.random.default_rng(0)
    X = np.r_[rng.normal(0, 0.01, 200), rng.normal(20, 3, 200)]
    clusters = dpmm.sample(X, seed=0).clusters()
    np.testing.assert_allclose(np.sort(clusters.covariances.ravel()[:2]) ** 0.5, [0.01, 3], rtol=0.2)
