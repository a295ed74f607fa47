"""The merge tree of the well-supported components, as users get it."""

from dataclasses import dataclass

import numpy as np

from .._types import Floats, Integers
from .clustering import Clustering
from .consensus import compute_support

MAX_SHOWN_SPLITS = 12


@dataclass(frozen=True, eq=False, repr=False)
class Hierarchy:
    """The merge tree of the L well-supported components. Leaf k is cluster k of ``partition(merge=False)``.

    Attributes
    ----------
    linkage : ndarray of shape (L - 1, 4)
        The merges in SciPy's format, for `scipy.cluster.hierarchy.dendrogram`. A merge's height is the posterior median
        significance of the density valley that it crosses.
    support : ndarray of shape (L - 1,)
        For each row of `linkage`, the posterior probability of the split: that its smaller side is in a different
        cluster from every larger group.
    threshold : float
        The height at which the tree is cut by default.
    n_clusters : int
        The number of clusters at that height.
    n_clusters_pmf : ndarray
        The posterior probabilities of 1, 2, .. clusters at that height.
    leaf_sizes, leaf_clusters : ndarray of shape (L,)
        Each leaf's number of rows, and its cluster at that height.
    draw_count : int
        The number of draws behind `support` and `n_clusters_pmf`.
    """

    linkage: Floats
    support: Floats
    threshold: float
    n_clusters: int
    n_clusters_pmf: Floats
    leaf_sizes: Integers
    leaf_clusters: Integers
    draw_count: int

    def __repr__(self) -> str:
        pmf = ", ".join(f"{k}: {p:.2f}" for k, p in enumerate(self.n_clusters_pmf, 1) if p >= 0.005)
        lines = [f"{len(self.leaf_sizes)} components in {self.n_clusters} clusters; probability of each count {pmf}"]
        if len(self.support):
            lines.append("clusters  significance  support")
        splits = zip(self.linkage[::-1, 2], self.support[::-1][:MAX_SHOWN_SPLITS], strict=False)
        lines += [f"{count:8}{height:14.2f}{support:9.2f}" for count, (height, support) in enumerate(splits, 2)]
        return "\n".join(lines)


def build_hierarchy(clustering: Clustering) -> Hierarchy:
    leaves, tree, threshold = clustering.leaves, clustering.consensus, clustering.threshold
    leaf_count, trees = len(leaves.sizes), clustering.build_all_trees()
    finest = clustering.cut(leaf_count)
    nodes, counts, linkage = finest.leaf_clusters.copy(), np.ones(leaf_count), np.empty((leaf_count - 1, 4))
    # Distinct heights, so that SciPy can cut the tree at any number of clusters.
    heights = tree.significances + 1e-9 * np.arange(leaf_count - 1)
    for step, (first, second) in enumerate(tree.pairs):
        counts[second] += counts[first]
        linkage[step] = *sorted(nodes[[first, second]]), heights[step], counts[second]
        nodes[second] = leaf_count + step
    cluster_counts = [each.count_groups(threshold) for each in trees]
    return Hierarchy(
        linkage,
        compute_support(tree, threshold, trees, clustering.tables, leaves.sizes),
        threshold,
        clustering.cluster_count,
        np.bincount(cluster_counts, minlength=clustering.cluster_count + 1)[1:] / len(trees),
        np.bincount(finest.labels, clustering.model.frequencies).astype(int),
        clustering.cut(clustering.cluster_count).leaf_clusters[np.argsort(finest.leaf_clusters)],
        len(trees),
    )
