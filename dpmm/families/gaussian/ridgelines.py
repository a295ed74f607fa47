"""The valleys between Gaussian components, along their ridgelines (Ray & Lindsay 2005)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._types import Floats, Integers
from ..geometry import PATH_FRACTIONS, Geometry, evaluate_embedded_paths, find_saddles, select_neighbors

# A component of n rows is widened by min(WIDTH_SPACINGS / n, MAX_WIDTH) times its length, in standard deviations.
WIDTH_SPACINGS, MAX_WIDTH = 6, 0.15
MAX_BATCH_VALUES = 2**21
# The ridgeline is sampled at these odds of its second end, to find points that are evenly spaced along it.
LOG_ODDS = np.linspace(-14, 14, 43)


class Mixture(NamedTuple):
    """The density whose valleys are sought. The last two fields are for components that have other columns too."""

    compute_log_density: Callable[[Floats], Floats]  # at m points
    compute_log_terms: Callable[[Floats], Floats] | None = None  # of each weighted component there, (K, m)
    other_distances: Floats | float = 0


def compute_shared_geometry(means: Floats, distances: Floats, mixture: Mixture) -> Geometry:
    """Components with one covariance have straight ridgelines."""
    distances = distances + mixture.other_distances
    first, second = select_neighbors(distances)
    paths = means[first, None] + PATH_FRACTIONS[:, None] * (means[second] - means[first])[:, None]
    return Geometry(*_evaluate_paths(means, first, second, paths, mixture), distances, distances)


def compute_geometry(means: Floats, covariances: Floats, mixture: Mixture) -> Geometry:
    """`covariances` has shape (K, d, d), or (K, d) if they are diagonal."""
    location_terms, shape_terms, scale_terms = _decompose_distances(means, covariances)
    location_terms += mixture.other_distances
    first, second = select_neighbors(location_terms)
    batches = _split_batches(len(first), covariances[0].size + len(LOG_ODDS) * means.shape[1])
    paths = np.concatenate([_trace_ridgelines(means, covariances, first[each], second[each]) for each in batches])
    distances = location_terms + shape_terms + scale_terms
    # A difference in shape separates components that cross. In those that meet end to end, it is a bend.
    separations = location_terms + shape_terms * np.exp(-2 * location_terms)
    return Geometry(*_evaluate_paths(means, first, second, paths, mixture), distances, separations)


def widen_matrices(matrices: Floats, sizes: Floats) -> Floats:
    """Add a multiple of their mean shape to full or diagonal matrices, so that no component is much thinner than its
    rows are far apart. Otherwise a curve with little noise would have a deep valley at every bend."""
    trace = "kii->k" if (is_full := matrices.ndim == 3) else "ki->k"
    shape = np.tensordot(sizes / np.einsum(trace, matrices), matrices, 1)
    ratios = np.linalg.solve(shape, matrices) if is_full else matrices / shape
    squares = np.einsum("kij,kji->k" if is_full else "ki,ki->k", ratios, ratios)
    lengths = squares / np.einsum(trace, ratios)  # the variance along the long axes, in units of the mean shape
    return matrices + np.multiply.outer(lengths * np.minimum(WIDTH_SPACINGS / sizes, MAX_WIDTH) ** 2, shape)


def _decompose_distances(means: Floats, covariances: Floats) -> Floats:
    """Return the terms of the Bhattacharyya distances for differences in location, shape and scale, (3, K, K)."""
    (count, d), is_full = means.shape, covariances.ndim == 3

    def compute_log_determinants(matrices: Floats) -> Floats:
        return np.linalg.slogdet(matrices)[1] if is_full else np.log(matrices).sum(axis=1)

    log_determinants, terms = compute_log_determinants(covariances), np.zeros((3, count, count))
    firsts, seconds = np.triu_indices(count, 1)
    for batch in _split_batches(len(firsts), covariances[0].size):
        first, second = firsts[batch], seconds[batch]
        differences, pooled = means[second] - means[first], (covariances[first] + covariances[second]) / 2
        solutions = np.linalg.solve(pooled, differences[..., None])[..., 0] if is_full else differences / pooled
        total = compute_log_determinants(pooled) / 2 - (log_determinants[first] + log_determinants[second]) / 4
        scale = d / 2 * np.log(np.cosh((log_determinants[first] - log_determinants[second]) / (2 * d)))
        terms[:, first, second] = np.vecdot(differences, solutions) / 8, total - scale, scale
    return (terms + terms.mT).clip(0)


def _trace_ridgelines(means: Floats, covariances: Floats, first: Integers, second: Integers) -> Floats:
    """Return the interior points of each pair's ridgeline: the modes of the geometric means of their densities.

    In coordinates where the first covariance is I and the second is diag(λ), the mode at odds s has moved the fraction
    s / (s + λ) of the way along each axis.
    """
    differences = means[second] - means[first]
    if covariances.ndim == 2:
        ratios, offsets = covariances[second] / covariances[first], differences / np.sqrt(covariances[first])
        return means[first, None] + _space_fractions(ratios, offsets) * differences[:, None]
    roots = np.linalg.cholesky(covariances[first])
    inverses = np.linalg.inv(roots)
    ratios, axes = np.linalg.eigh(inverses @ covariances[second] @ inverses.mT)
    offsets = np.vecmat(np.matvec(inverses, differences), axes)
    return means[first, None] + (_space_fractions(ratios.clip(1e-12), offsets) * offsets[:, None]) @ (roots @ axes).mT


def _space_fractions(ratios: Floats, offsets: Floats) -> Floats:
    """Return the fractions, (pairs, points, d), of points that are evenly spaced in local standard deviations."""
    ratios, odds = ratios[:, None], np.exp(LOG_ODDS)[:, None]
    fractions = odds / (odds + ratios)
    precisions = 1 + (1 / ratios - 1) * (fractions[:, 1:] + fractions[:, :-1]) / 2
    steps = np.sqrt(np.matvec(np.diff(fractions, axis=1) ** 2 * precisions, offsets**2)) + 1e-9
    arcs = np.cumulative_sum(steps, axis=1, include_initial=True) / steps.sum(axis=1, keepdims=True)
    starts = 2 * np.arange(len(arcs))[:, None]  # so that one call interpolates every pair
    targets = starts + PATH_FRACTIONS
    odds = np.exp(np.interp(targets, (starts + arcs).ravel(), np.tile(LOG_ODDS, len(arcs))))[..., None]
    return odds / (odds + ratios)


def _evaluate_paths(
    means: Floats, first: Integers, second: Integers, paths: Floats, mixture: Mixture
) -> tuple[Floats, Floats]:
    """Return the peaks and the saddles."""
    if isinstance(distances := mixture.other_distances, np.ndarray) and (compute := mixture.compute_log_terms):
        peaks, profiles = evaluate_embedded_paths(
            distances, first, second, lambda point: compute(means if point is None else paths[:, point])
        )
    else:
        points = np.concatenate([means, paths.reshape(-1, means.shape[1])])
        peaks, profiles = np.split(mixture.compute_log_density(points), [len(means)])
    return peaks, find_saddles(peaks, profiles.reshape(paths.shape[:2]), first, second)


def _split_batches(count: int, value_count: int) -> list[slice]:
    size = max(MAX_BATCH_VALUES // value_count, 1)
    return [slice(start, start + size) for start in range(0, count, size)]
