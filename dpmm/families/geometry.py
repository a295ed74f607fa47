"""How the components of a mixture lie relative to each other, which decides whether they are merged into a cluster.

A family without a continuous density has no path between components. So they are embedded as unit Gaussians at the same
Bhattacharyya distances, between which paths are straight. The distances alone give the density along those.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
lazy from scipy.sparse.csgraph import minimum_spanning_tree

from .._types import Floats, Integers

MAX_DISTANCE = 500  # the overlap exp(-distance) must not underflow
MIN_NORM = 0.5
NEIGHBOR_COUNT = 8
PATH_FRACTIONS = np.linspace(0, 1, 13)[1:-1]  # of a path's length, at which its density is evaluated


@dataclass(frozen=True, eq=False)
class Geometry:
    """The peaks, saddles and distances of K components.

    Attributes
    ----------
    peaks : ndarray of shape (K,)
        The mixture's log density at each component's center.
    saddles : ndarray of shape (K, K)
        Its lowest log density on a path between two centers, or -inf if the components are not neighbors. The finite
        entries connect all the components.
    distances : ndarray of shape (K, K)
        The Bhattacharyya distances. That of two Gaussians Δ standard deviations apart is Δ²/8.
    separations : ndarray of shape (K, K)
        The part of each distance that is evidence of two populations, as opposed to a heavy tail.
    """

    peaks: Floats
    saddles: Floats
    distances: Floats
    separations: Floats

    @classmethod
    def from_distances(cls, distances: Floats) -> Self:
        """Give each pair the valley of two equal Gaussians at the same distance, whatever lies between them."""
        return cls(np.zeros(len(distances)), -compute_equivalent_depth(distances), distances, distances)

    @classmethod
    def from_embedding(cls, distances: Floats, sizes: Floats) -> Self:
        """Return the geometry of unit Gaussians that have these distances and numbers of rows."""
        first, second = select_neighbors(distances)
        peaks, profiles = evaluate_embedded_paths(distances, first, second, lambda _: np.log(sizes)[:, None])
        return cls(peaks, find_saddles(peaks, profiles, first, second), distances, distances)


def estimate_distances(log_densities: Floats, sizes: Floats) -> Floats:
    """Estimate Bhattacharyya distances by importance sampling, from `log_densities` (K, m) at rows of the mixture."""
    ratios = np.exp(log_densities - log_densities.max(axis=0))
    roots = np.sqrt(ratios / (sizes @ ratios / sizes.sum()))
    overlaps = roots @ roots.T / roots.shape[1]
    # The estimate of ∫f is far below 1 for a component that has none of the rows, and is then no normalizer.
    norms = np.sqrt(np.maximum(overlaps.diagonal(), MIN_NORM))
    return -np.log(np.clip(overlaps / np.outer(norms, norms), np.exp(-MAX_DISTANCE), 1)) * (1 - np.eye(len(sizes)))


def select_neighbors(distances: Floats) -> tuple[Integers, Integers]:
    """Return the pairs of each component with its nearest ones, and those of a spanning tree."""
    is_pair = minimum_spanning_tree(distances + 1).toarray() > 0
    np.put_along_axis(is_pair, np.argsort(distances)[:, : NEIGHBOR_COUNT + 1], True, axis=1)
    first, second = np.nonzero(np.triu(is_pair | is_pair.T, 1))
    return first, second


def evaluate_embedded_paths(
    distances: Floats, first: Integers, second: Integers, compute_log_terms: Callable[[int | None], Floats]
) -> tuple[Floats, Floats]:
    """Return the mixture's log density at the centers, (K,), and along each pair's path, (pairs, points).

    `compute_log_terms` returns each component's log weight plus its log density in any other columns: at the centers
    for None, and otherwise at that point of every path.
    """

    def sum_components(point: int | None, point_distances: Floats) -> Floats:
        terms = compute_log_terms(point) - 4 * point_distances.clip(0)
        return (highest := terms.max(axis=0)) + np.log(np.exp(np.maximum(terms - highest, -50)).sum(axis=0))

    starts, ends, lengths = distances[:, first], distances[:, second], distances[first, second]
    profiles = [  # by Stewart's theorem
        sum_components(point, (1 - t) * starts + t * ends - t * (1 - t) * lengths)
        for point, t in enumerate(PATH_FRACTIONS)
    ]
    return sum_components(None, distances), np.transpose(profiles)


def find_saddles(peaks: Floats, profiles: Floats, first: Integers, second: Integers) -> Floats:
    saddles = np.full((len(peaks), len(peaks)), -np.inf)
    lowest = np.minimum(profiles.min(axis=1), np.minimum(peaks[first], peaks[second]))
    saddles[first, second] = saddles[second, first] = lowest
    return saddles


def compute_equivalent_depth(distances: Floats) -> Floats:
    """Return the depth, in log density, of the valley between two equal Gaussians at these Bhattacharyya distances."""
    return np.maximum(distances + np.log1p(np.exp(-4 * distances)) - np.log(2), 0)
