"""Default settings recover the clusters of typical and degenerate data, and report non-convergence."""

import io
import warnings

import numpy as np
import pandas as pd
import pytest

import dpmm
from dpmm import adjusted_rand_index
from tests.helpers import SHORT_RUN, load_iris_with_missing_cells

GROUPS = dpmm.datasets.groups(240, 3, 3, separation=9)
MEDIUM_RUN = {"draws": 200, "warmup": 200, "seed": 0}


def is_partition_recovered(X, labels, **settings):
    return adjusted_rand_index(dpmm.sample(X, **MEDIUM_RUN | settings).partition(), labels) > 0.97


@pytest.mark.slow
@pytest.mark.parametrize(("name", "min_ari"), [("iris", 0.88), ("penguins", 0.93), ("wine", 0.75)])
def test_default_fit_recovers_published_classes(name, min_ari):
    data = getattr(dpmm.datasets, name)()
    assert adjusted_rand_index(dpmm.sample(data, thin=5, seed=0).partition(), data.labels) >= min_ari


def test_galaxies_tail_groups_are_separate_clusters(galaxies_posterior):
    assert np.bincount(galaxies_posterior.partition())[1:3].tolist() == [7, 3]
    low_velocity_logpdf, gap_logpdf = galaxies_posterior.logpdf([9.7, 13])
    assert low_velocity_logpdf > gap_logpdf + 1


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_row_between_clusters_is_not_singleton(seed):
    assert dpmm.sample(dpmm.datasets.faithful(), seed=seed).partition().max() == 1


@pytest.mark.slow
@pytest.mark.parametrize("n", [50, 1000])
def test_single_gaussian_gives_one_cluster(n):
    max_labels = [
        dpmm.sample(np.random.default_rng(seed).normal(size=(n, 2)), **MEDIUM_RUN).partition().max()
        for seed in range(10)
    ]
    assert np.count_nonzero(max_labels) <= 1


@pytest.mark.slow
@pytest.mark.parametrize("prior", [dpmm.NormalWishart(), dpmm.IndependentNormalWishart()], ids=repr)
@pytest.mark.parametrize("shape", [(1500, 10, 10), (1000, 32, 5)], ids=str)
def test_chains_recover_from_single_cluster_initialization(prior, shape):
    data = dpmm.datasets.groups(*shape, separation=12)
    assert is_partition_recovered(data, data.labels, prior=prior, init=np.zeros(len(data)), chains=2)


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(400, 50, 4), (300, 384, 5)], ids=str)
def test_groups_are_recovered_in_many_columns(shape):
    data = dpmm.datasets.groups(*shape, separation=16)
    assert adjusted_rand_index(dpmm.sample(data, **SHORT_RUN).partition(), data.labels) > 0.98


@pytest.mark.slow
@pytest.mark.parametrize("data", [GROUPS, dpmm.datasets.iris()], ids=["continuous", "rounded"])
@pytest.mark.parametrize(("scale", "shift"), [([1e-6, 1e6, 1], 0), (1, 1e9)])
def test_fit_is_equivariant_to_scale_and_shift(data, scale, shift):
    scale = np.resize(scale, data.X.shape[1])
    original, transformed = (dpmm.sample(X, seed=0) for X in (data.X, data.X * scale + shift))
    np.testing.assert_array_equal(transformed.partition(), original.partition())
    np.testing.assert_allclose(transformed.resolution, original.resolution * scale, rtol=1e-4)
    log_densities = transformed.logpdf(data.X * scale + shift) + np.log(scale).sum()
    assert np.abs(log_densities - original.logpdf(data.X)).mean() < 0.02


@pytest.mark.slow
@pytest.mark.parametrize("d", [1, 2])
@pytest.mark.parametrize("group_count", [1, 2])
def test_rounded_groups_are_not_split_by_value(group_count, d):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, d))
    X[:, 0] += 6 * rng.integers(group_count, size=500)
    continuous, inferred = (dpmm.sample(X.round(), column_types=each, seed=0) for each in ("continuous", None))
    np.testing.assert_array_equal(continuous.resolution, 1)
    assert continuous.partition().max() + 1 == group_count
    assert inferred.partition().max() + 1 == group_count


def test_resolution_is_detected_despite_off_grid_values():
    X = np.random.default_rng(0).normal(size=500).round()
    X[:20] = X.mean()
    assert dpmm.sample(X, **SHORT_RUN).resolution == pytest.approx(1)


def test_resolution_is_zero_for_fine_rounding_or_complete_prior():
    assert not dpmm.sample(GROUPS.X.round(3), **SHORT_RUN).resolution.any()
    assert not dpmm.sample(GROUPS.X.round(), dpmm.NormalWishart(0, 0.1, 5, 1), **SHORT_RUN).resolution.any()


@pytest.mark.parametrize("digits", [12, 2])
def test_constant_and_collinear_columns_are_excluded(digits):
    X = np.column_stack([np.full(240, 7.0), GROUPS.X, GROUPS.X[:, 0] + GROUPS.X[:, 2]]).round(digits)
    posterior = dpmm.sample(X, **MEDIUM_RUN)
    assert posterior.left_out == {"x1": "constant", "x5": "a linear combination of earlier columns"}
    assert adjusted_rand_index(posterior.partition(), GROUPS.labels) > 0.97
    np.testing.assert_array_equal(posterior.logpdf(X), posterior.logpdf(X[:, 1:4]))


def test_saved_data_frame_index_is_excluded():
    frame = pd.read_csv(io.StringIO(pd.DataFrame(GROUPS.X, columns=GROUPS.columns).to_csv()))
    assert dpmm.sample(frame, **SHORT_RUN).left_out == {"Unnamed: 0": "row numbers"}


@pytest.mark.parametrize("shape", [(1, 1), (1, 3), (2, 1), (2, 3), (8, 30)])
def test_small_table_gives_one_cluster_and_finite_density(shape):
    X = np.random.default_rng(0).normal(size=shape)
    posterior = dpmm.sample(X, seed=0)
    assert len(posterior.columns) == shape[1]
    assert not posterior.partition().any()
    assert np.isfinite([*posterior.logpdf(X), *posterior.loo()]).all()


def test_groups_are_recovered_with_more_columns_than_rows():
    data = dpmm.datasets.groups(40, 120, 2, separation=20)
    assert is_partition_recovered(data, data.labels)


@pytest.mark.slow
@pytest.mark.parametrize("data", [GROUPS, dpmm.datasets.iris(), dpmm.datasets.penguins()], ids=lambda data: data.name)
@pytest.mark.parametrize("columns", [slice(1), slice(None)], ids=["one_cell", "whole_row"])
def test_extreme_outlier_does_not_change_other_clusters(data, columns):
    outlier = data.X[0].copy()
    outlier[columns] += 1e6 * data.X.std(axis=0)[columns]
    posterior, expected = dpmm.sample(np.vstack([data.X, outlier]), seed=0), dpmm.sample(data, seed=0).partition()
    assert posterior.partition().max() == expected.max()
    assert posterior.compute_outlier_scores()[-1] > 0.99
    assert adjusted_rand_index(posterior.partition()[:-1], expected) > 0.95


def test_iris_is_recovered_with_missing_cells():
    X = load_iris_with_missing_cells()
    posterior = dpmm.sample(X, seed=0)
    assert adjusted_rand_index(posterior.partition(), dpmm.datasets.iris().labels) >= 0.75
    assert np.isfinite(posterior.logpdf(X)).all()
    assert adjusted_rand_index(posterior.predict(X), posterior.partition()) > 0.9


def test_unconverged_fit_warns_once_with_remedy():
    with pytest.warns(dpmm.ConvergenceWarning, match="Set draws=1000 and thin=") as warning_records:
        posterior = dpmm.sample(dpmm.datasets.wine(), draws=30, warmup=0, seed=0)
        assert not posterior.diagnostics().converged
    assert len(warning_records) == 1


def test_converged_fit_does_not_warn():
    with warnings.catch_warnings(action="error", category=dpmm.ConvergenceWarning):
        diagnostics = dpmm.sample(GROUPS, seed=0).diagnostics()
    assert diagnostics.converged
    assert diagnostics.agreement > 0.97
    assert 0 < diagnostics.mcse["log_joint"] < 1


@pytest.mark.slow
@pytest.mark.parametrize("d", [1, 2])
def test_large_gaussian_sample_gives_one_cluster(d):
    posterior = dpmm.sample(np.random.default_rng(d).normal(size=(50_000, d)), draws=30, warmup=30, chains=2, seed=0)
    assert not posterior.partition().any()


def test_rare_group_absent_from_pilot_sample_is_recovered():
    X = np.random.default_rng(0).normal(size=(20_000, 1))
    X[:5] += 12
    assert np.flatnonzero(dpmm.sample(X, **SHORT_RUN).partition()).tolist() == [0, 1, 2, 3, 4]
