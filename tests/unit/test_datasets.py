"""Bundled and synthetic datasets."""

from dataclasses import FrozenInstanceError

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from dpmm import datasets
from dpmm.datasets import Dataset


@pytest.mark.parametrize(
    ("name", "shape", "first_means", "class_sizes"),
    [
        ("faithful", (272, 2), [3.487783, 70.897059], None),
        ("faithful_pairs", (271, 2), [3.484170, 3.487369], None),
        ("galaxies", (82, 1), [20.831463], None),
        ("iris", (150, 4), [5.843333, 3.057333, 3.758, 1.199333], [50, 50, 50]),
        ("wine", (178, 13), [13.000618, 2.336348], [59, 71, 48]),
        ("penguins", (342, 4), [43.921930, 17.151170, 200.915205, 4201.754386], [151, 68, 123]),
        ("neal", (9, 1), [-0.464444], None),
    ],
)
def test_bundled_dataset_matches_published_statistics(name, shape, first_means, class_sizes):
    data = getattr(datasets, name)()
    assert (data.name, data.X.shape, data.X.dtype) == (name, shape, np.float64)
    assert data.citation
    assert np.isfinite(data.X).all()
    np.testing.assert_allclose(data.X.mean(axis=0)[: len(first_means)], first_means, atol=1e-6)
    assert class_sizes == (None if data.labels is None else np.unique_counts(data.labels).counts.tolist())


def test_galaxy_78_has_corrected_velocity():
    assert datasets.galaxies().X[77, 0] == 26.96


def test_faithful_pairs_are_consecutive():
    assert datasets.faithful_pairs().X[:2].tolist() == [[3.6, 1.8], [1.8, 3.333]]


def test_dataset_converts_to_array_and_is_frozen():
    data = datasets.iris()
    assert np.asarray(data) is data.X
    assert not np.shares_memory(np.array(data), data.X)
    assert np.asarray(data, dtype=np.float32).dtype == np.float32
    with pytest.raises(FrozenInstanceError):
        data.name = "other"


@pytest.mark.parametrize(("n", "d", "k"), [(20000, 1, 5), (20000, 2, 9), (20000, 6, 3)])
def test_groups_have_requested_geometry(n, d, k):
    data = datasets.groups(n, d, k, separation=7, seed=1)
    members = [data.X[data.labels == group] for group in range(k)]
    assert data.X.shape == (n, d)
    assert {len(rows) for rows in members} <= {n // k, n // k + 1}
    assert pdist([rows.mean(axis=0) for rows in members]).min() == pytest.approx(7, abs=0.15)
    standard_deviations = np.sqrt([np.linalg.eigvalsh(np.atleast_2d(np.cov(rows.T))) for rows in members])
    assert 0.45 < standard_deviations.min() <= standard_deviations.max() < 1.6


def test_spiral_lies_near_helix():
    x, y, z = datasets.spiral(5000).X.T
    assert np.hypot(x, y).mean() == pytest.approx(1, abs=0.01)
    assert np.hypot(x, y).std() == pytest.approx(0.05, abs=0.005)
    assert np.corrcoef(x, np.cos(2 * np.pi * z))[0, 1] > 0.9


@pytest.mark.parametrize("create_dataset", [datasets.groups, datasets.spiral])
def test_seed_determines_synthetic_dataset(create_dataset):
    assert np.array_equal(create_dataset(seed=3), create_dataset(seed=3))
    assert not np.array_equal(create_dataset(seed=3), create_dataset(seed=4))


@pytest.mark.parametrize(
    ("create_dataset", "message"),
    [
        (lambda: datasets.groups(d=0), "d must be"),
        (lambda: datasets.groups(n=3, k=4), "k must be at most n"),
        (lambda: datasets.groups(separation=np.nan), "separation"),
        (lambda: datasets.spiral(n=2.5), "n must be"),
        (lambda: Dataset("bad", np.zeros(3), ("x",)), r"shape \(n, 1\)"),
        (lambda: Dataset("bad", np.zeros((3, 1)), ("x",), labels=np.zeros(2)), "labels has 2"),
    ],
)
def test_invalid_argument_error_names_parameter(create_dataset, message):
    with pytest.raises(ValueError, match=message):
        create_dataset()
