"""Distances and valleys between components, against numerical integration and search."""

import numpy as np
import pytest
from scipy import integrate, ndimage, stats

from dpmm.families.gaussian import ridgelines
from dpmm.families.geometry import Geometry, compute_equivalent_depth, estimate_distances

MEANS = np.array([[0, 0], [4, 1.0]])
COVARIANCES = {
    "full": np.array([[[1, 0.6], [0.6, 1]], [[0.5, -0.7], [-0.7, 2]]]),
    "diagonal": np.array([[1, 0.2], [0.3, 2]]),
}
AXIS = np.linspace(-9, 12, 501)
GRID = np.stack(np.meshgrid(AXIS, AXIS, indexing="ij"), axis=-1)


def build_gaussians(covariances):
    return [stats.multivariate_normal(*each) for each in zip(MEANS, covariances, strict=True)]


def compute_geometry(covariances):
    first, second = build_gaussians(covariances)
    return ridgelines.compute_geometry(
        MEANS, covariances, ridgelines.Mixture(lambda x: np.logaddexp(first.logpdf(x), second.logpdf(x)))
    )


@pytest.mark.parametrize("covariances", COVARIANCES.values(), ids=COVARIANCES)
def test_distance_equals_integrated_overlap(covariances):
    first, second = build_gaussians(covariances)
    overlap = integrate.simpson(integrate.simpson(np.sqrt(first.pdf(GRID) * second.pdf(GRID)), x=AXIS), x=AXIS)
    assert compute_geometry(covariances).distances[0, 1] == pytest.approx(-np.log(overlap), abs=1e-6)


@pytest.mark.parametrize("covariances", COVARIANCES.values(), ids=COVARIANCES)
def test_saddle_is_level_at_which_modes_connect(covariances):
    log_densities = np.logaddexp(*(each.logpdf(GRID) for each in build_gaussians(covariances)))
    saddle = compute_geometry(covariances).saddles[0, 1]
    assert [ndimage.label(log_densities > saddle + offset)[1] for offset in (-0.15, 0.02)] == [1, 2]


def test_difference_in_scale_is_no_separation_but_crossing_is():
    def compute_separation(covariances):
        return ridgelines.compute_geometry(
            np.zeros((2, 2)), np.array(covariances), ridgelines.Mixture(lambda x: x[:, 0])
        ).separations[0, 1]

    assert compute_separation([[1, 1.0], [100, 100]]) == pytest.approx(0, abs=1e-9)
    assert compute_separation([[1, 100.0], [100, 1]]) == pytest.approx(np.log(101 / 20))


@pytest.mark.parametrize("difference", [1, 3, 6])
def test_equivalent_depth_is_that_of_two_equal_gaussians(difference):
    peak, saddle = np.logaddexp(*stats.norm([[0], [difference]]).logpdf([0, difference / 2]))
    assert compute_equivalent_depth(np.array(difference**2 / 8)) == pytest.approx(max(peak - saddle, 0))


def test_estimated_distance_matches_that_of_poissons():
    rates = np.array([4, 9, 25])
    rows = np.random.default_rng(0).poisson(rates[:, None], (3, 20_000))
    actual = estimate_distances(stats.poisson(rates[:, None]).logpmf(rows.ravel()), np.ones(3))
    np.testing.assert_allclose(actual, (np.sqrt(rates) - np.sqrt(rates[:, None])) ** 2 / 2, rtol=0.05, atol=1e-9)


def test_embedding_matches_explicit_gaussians():
    """The last two coordinates are first given explicitly, and then only by their distances."""
    means, sizes = np.random.default_rng(0).normal(0, 2, (6, 4)), np.arange(1.0, 7)
    distances = (means[:, None] - means) ** 2 / 8

    def compute_log_terms(points):
        return np.log(sizes)[:, None] - np.sum((points - means[:, None, : points.shape[1]]) ** 2, axis=2) / 2

    explicit = ridgelines.Mixture(lambda points: np.logaddexp.reduce(compute_log_terms(points)))
    expected = ridgelines.compute_shared_geometry(means, distances.sum(axis=2), explicit)
    partial = ridgelines.Mixture(None, compute_log_terms, distances[..., 2:].sum(axis=2))
    for actual in (
        Geometry.from_embedding(distances.sum(axis=2), sizes),
        ridgelines.compute_shared_geometry(means[:, :2], distances[..., :2].sum(axis=2), partial),
    ):
        np.testing.assert_allclose(actual.peaks, expected.peaks)
        np.testing.assert_allclose(actual.saddles, expected.saddles)
