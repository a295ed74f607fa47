"""The merging of one mixture's components into a tree, and the choice of a cut. docs/clusters.md has the formulas."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._types import Floats, Integers
from ..families.geometry import MAX_DISTANCE, Geometry, compute_equivalent_depth

MAX_STRAY_SIZE = 2  # so few rows are outliers, not a cluster
RIPPLE_DEPTH = 0.5  # of the valleys that arise where Gaussians approximate a flat density in two columns
# A separation stands in for a valley, less a margin per log of the groups' effective component count, and less a
# further margin unless they are part of a simple mode: one with effectively fewer components than the last constant.
COUNT_MARGIN, MODE_MARGIN, MAX_SIMPLE_COMPONENTS = 3, 1.5, 2.8
DISJOINT_DISTANCE = 3  # the margins fade for groups whose covariances alone are this far apart
# A group that is so deep and far from its neighbor, and has this share of the rows, is a cluster in any case.
ISOLATION_DEPTH, ISOLATION_SEPARATION, MIN_ISOLATED_SHARE, ISOLATED_SIGNIFICANCE = 6, 8, 0.005, 4
MIN_FIRST_SIGNIFICANCE, MIN_SIGNIFICANCE = 1.55, 0.9  # of the first split, and of any other
# The gaps are in log(significance + GAP_OFFSET). That of one cluster reaches up to ROOT_SIGNIFICANCE.
GAP_OFFSET, ROOT_SIGNIFICANCE, COARSE_CUT_PENALTY = 0.2, 2.4, 0.2


@dataclass(frozen=True, eq=False)
class MergeTree:
    """The K - 1 merges of K components, in order. A group is identified by one of its components."""

    pairs: Integers  # (K - 1, 2): the first group joins the second
    significances: Floats  # non-decreasing
    isolated_count: int  # the number of last merges among which are all those of isolated groups

    @staticmethod
    def build(geometry: Geometry, sizes: Floats, d: int) -> MergeTree:
        """Merge the least significant valleys first: once to find the modes, and again if some of them are simple."""
        overlaps = np.exp(-np.minimum([geometry.distances, geometry.separations], MAX_DISTANCE))
        products = overlaps * np.outer(sizes, sizes)
        tree = _Groups(geometry, sizes, products, d, np.full(len(sizes), MODE_MARGIN)).merge_all()
        modes = tree.cut(tree.count_groups(MIN_FIRST_SIGNIFICANCE))
        squared_norms = np.bincount(modes, np.sum(products[0], axis=1, where=modes == modes[:, None]))
        is_simple = np.bincount(modes, sizes) ** 2 < MAX_SIMPLE_COMPONENTS * squared_norms
        is_simple &= np.bincount(modes, sizes > MAX_STRAY_SIZE) > 1
        return (
            _Groups(geometry, sizes, products, d, MODE_MARGIN * ~is_simple[modes]).merge_all()
            if is_simple.any()
            else tree
        )

    def count_groups(self, threshold: float) -> int:
        """Return the number of groups that remain when the merges below `threshold` are done."""
        return int(np.count_nonzero(self.significances >= threshold)) + 1

    def cut(self, group_count: int) -> Integers:
        """Return each component's group, from 0 to `group_count` - 1."""
        groups = np.arange(len(self.pairs) + 1)
        for first, second in self.pairs[: max(len(groups) - group_count, 0)][::-1]:
            groups[first] = groups[second]
        return np.unique(groups, return_inverse=True)[1]

    def compute_join_steps(self) -> Integers:
        """Return the number of merges after which each pair of components is in one group."""
        groups = np.arange(len(self.pairs) + 1)
        steps = np.zeros((len(groups), len(groups)), int)
        for step, (first, second) in enumerate(self.pairs, 1):
            steps[np.ix_(groups == first, groups == second)] = step
            groups[groups == first] = second
        return steps + steps.T

    def choose_threshold(self) -> float:
        """Return the middle of the largest gap between successive significances."""
        levels = np.r_[ROOT_SIGNIFICANCE, self.significances[::-1], 0]
        uppers, lowers = levels[:-1], levels[1:]
        gaps = np.log((uppers + GAP_OFFSET) / (lowers + GAP_OFFSET))
        gaps -= COARSE_CUT_PENALTY * np.log(np.maximum(lowers / MIN_FIRST_SIGNIFICANCE, 1))
        stop = np.count_nonzero(uppers >= MIN_SIGNIFICANCE) if lowers[0] >= MIN_FIRST_SIGNIFICANCE else 1
        start = min(self.isolated_count, stop - 1)
        index = start + gaps[start:stop].argmax()
        middle = np.sqrt((uppers[index] + GAP_OFFSET) * (lowers[index] + GAP_OFFSET)) - GAP_OFFSET
        return float(max(min(middle, uppers[index]), MIN_SIGNIFICANCE if index else MIN_FIRST_SIGNIFICANCE))


class _Groups:
    """Groups of components while they are merged. Each one's neighbor is the group behind its highest saddle."""

    def __init__(self, geometry: Geometry, sizes: Floats, products: Floats, d: int, margins: Floats) -> None:
        """`products` (2, K, K) sums the overlaps, by distance and by separation, over two groups' pairs of rows."""
        self.peaks, self.saddles, self.sizes = geometry.peaks.copy(), geometry.saddles.copy(), sizes.copy()
        self.products, self.margins, self.total = products.copy(), margins, sizes.sum()
        self.ripple_depth = RIPPLE_DEPTH * (d / 2) ** 0.25
        self.scale = (products[0].sum() / self.total**2) ** (1 / 3)  # more components give more valleys by chance
        np.fill_diagonal(self.saddles, -np.inf)
        self.neighbors = self.saddles.argmax(axis=1)

    def merge_all(self) -> MergeTree:
        count = len(self.sizes)
        pairs, significances, isolated_count = np.empty((count - 1, 2), int), np.empty(count - 1), 0
        scores, is_isolated = np.empty(count), np.zeros(count, bool)
        changed: Integers = np.arange(count)
        for step in range(count - 1):
            scores[changed], is_isolated[changed] = self._score(changed, self.neighbors[changed])
            first = int(scores.argmin())
            pairs[step], significances[step], scores[first] = (first, self.neighbors[first]), scores[first], np.inf
            isolated_count += bool(isolated_count or is_isolated[first])
            changed = self._merge(*pairs[step])
        return MergeTree(pairs, np.maximum.accumulate(significances), isolated_count)

    def _score(self, first: Integers, second: Integers) -> tuple[Floats, NDArray[np.bool]]:
        """Return the significance of the valley between each pair of groups, and whether it isolates the smaller."""
        norms = np.sqrt(self.products[:, first, first] * self.products[:, second, second])
        distances, separations = np.log(norms / self.products[:, first, second]).clip(0)
        # The geometric mean of the two effective component counts, each a squared size over a squared norm.
        component_counts = self.sizes[first] * self.sizes[second] / norms[0]
        margins = COUNT_MARGIN * np.log(component_counts) + np.maximum(self.margins[first], self.margins[second])
        margins *= np.exp(-(((distances - separations) / DISJOINT_DISTANCE) ** 2))
        depths = np.minimum(self.peaks[first], self.peaks[second]) - self.saddles[first, second]
        depths -= self.ripple_depth * (1 - component_counts**-2)
        depths = np.maximum(depths, compute_equivalent_depth(np.maximum(separations - margins, 0)))

        sizes = np.minimum(self.sizes[first], self.sizes[second])
        is_isolated = (depths >= ISOLATION_DEPTH) & (separations >= ISOLATION_SEPARATION)
        is_isolated &= sizes >= max(MIN_ISOLATED_SHARE * self.total, MAX_STRAY_SIZE + 1)
        scores = self.scale * np.log1p(depths / 2) * np.sqrt(sizes - 1) * (sizes > MAX_STRAY_SIZE)
        tie_breakers = 1e-4 * separations / (1 + separations) * np.sqrt(sizes / self.total)
        floors = is_isolated * (ISOLATED_SIGNIFICANCE + scores / 10)  # which keep the order
        return np.maximum(scores, floors) + tie_breakers, is_isolated

    def _merge(self, first: int, second: int) -> Integers:
        """Return the groups whose scores change."""
        self.products[:, second] += self.products[:, first]
        self.products[:, :, second] += self.products[:, :, first]
        self.saddles[second] = self.saddles[:, second] = np.maximum(self.saddles[first], self.saddles[second])
        self.saddles[:, first] = self.saddles[second, second] = -np.inf
        self.peaks[second] = max(self.peaks[first], self.peaks[second])
        self.sizes[second] += self.sizes[first]
        self.neighbors[self.neighbors == first] = second
        self.neighbors[first], self.neighbors[second] = -1, second
        changed = np.flatnonzero(self.neighbors == second)
        self.neighbors[second] = self.saddles[second].argmax()
        return changed
