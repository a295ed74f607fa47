"""The plot of the merge tree."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import NullLocator
from scipy.cluster.hierarchy import leaves_list
from scipy.optimize import linear_sum_assignment

from .._types import Floats, Integers
from ..posterior import Posterior
from ..summaries.hierarchy import Hierarchy
from ._annotations import add_label
from ._colors import LINE_COLOR, SECONDARY_COLOR, get_color
from ._style import add_caption, label_axes, prepare_axes

LINEAR_WIDTH = 0.5  # the significance at which the scale changes from linear to logarithmic
SIGNIFICANCE_TICKS = (0, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)
MAX_LABELED_SPLITS_BELOW_CUT = 4
MAX_LABELED_SPLITS = 40  # if there are more, a support that rounds to 1.00 is omitted
SUPPORT_OFFSETS = ((2, 4), (2, -4.5), (-16, 0))
MAX_DEFAULT_FONT_CLUSTERS = 12  # up to this count, tick labels have the default font size


def dendrogram(posterior: Posterior, ax: Axes | None = None) -> Axes:
    """Plot the merge tree of `Posterior.build_hierarchy`, cut into the clusters of `Posterior.partition`.

    Each leaf is a component, and each subtree below the cut has its cluster's color. The posterior support is printed
    at the splits above the cut and the next four. Where labels would overlap, those nearest the cut take precedence.
    With over 40 labels, those of 1.00 are omitted. The significance axis is linear near 0 and logarithmic beyond 1.

    If `Posterior.select_clusters` asked for more clusters than the tree has leaves, no cut is drawn, and each leaf has
    the color of the cluster that matches it best.

    Parameters
    ----------
    posterior : Posterior
        The result of `dpmm.sample`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure, whose height depends on the size of the tree.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import dpmm
    >>> dpmm.plot.dendrogram(dpmm.sample(dpmm.datasets.faithful(), seed=0, progress=False)).get_ylabel()
    'Cluster'
    """
    hierarchy, labels = posterior.build_hierarchy(), posterior.partition()
    leaf_count, cluster_count = len(hierarchy.leaf_sizes), int(labels.max()) + 1
    ax = prepare_axes(ax, (5.6, float(np.clip(1.6 + 0.13 * cluster_count + 0.03 * leaf_count, 2.4, 10))))
    merge_count = max(leaf_count - cluster_count, 0)
    children, heights = hierarchy.linkage[:, :2].astype(int), np.r_[np.zeros(leaf_count), hierarchy.linkage[:, 2]]
    node_clusters = _match_subtrees(children[:merge_count], posterior.partition(merge=False), labels, leaf_count)
    positions = _compute_positions(hierarchy, node_clusters[:leaf_count])

    segments, colors = [], []
    for node, pair in enumerate(children, leaf_count):
        for child in pair:
            corner = (heights[node], positions[child])
            segments.append([(heights[child], positions[child]), corner, (heights[node], positions[node])])
            colors.append(get_color(node_clusters[child]) if child < len(node_clusters) else SECONDARY_COLOR)
    ax.add_collection(LineCollection(segments, colors=colors, linewidths=1.2 if leaf_count < 60 else 0.8))
    leaf_colors = [get_color(cluster) for cluster in node_clusters[:leaf_count]]
    marker_area = float(np.clip(400 / leaf_count, 3, 20))
    ax.scatter(heights[:leaf_count], positions[:leaf_count], marker_area, leaf_colors, lw=0, zorder=3, clip_on=False)
    support_note = _print_support(ax, hierarchy.support, heights[leaf_count:], positions[leaf_count:], merge_count)

    caption = f"Leaves are components. {support_note}"
    if cluster_count > leaf_count:
        caption += (
            f"\nNo cut gives {cluster_count} clusters: the tree has {leaf_count} component{'s' * (leaf_count > 1)}."
        )
    else:
        ax.axvline(_compute_cut_height(hierarchy, cluster_count), color=LINE_COLOR, linestyle="--", linewidth=0.8)
        caption = caption if leaf_count > 1 else "One component, so there is no split."
        caption += f"\nThe dashed line is the cut at {cluster_count} cluster{'s' * (cluster_count > 1)}."
    add_caption(ax, caption)
    _scale_significance(ax, max(heights.max(), hierarchy.threshold))
    _label_clusters(ax, positions[:leaf_count], node_clusters[:leaf_count], np.bincount(labels))
    return label_axes(ax, "Significance of the density valley", "Cluster")


def _match_subtrees(children: Integers, leaves: Integers, labels: Integers, leaf_count: int) -> Integers:
    """Return the cluster of each node below the cut, given those merges' `children` and each row's leaf and label."""
    roots = np.arange(leaf_count + len(children))
    for step in reversed(range(len(children))):
        roots[children[step]] = roots[leaf_count + step]
    subtrees = np.unique(roots, return_inverse=True)[1]
    contingency = np.zeros((subtrees.max() + 1, labels.max() + 1))
    np.add.at(contingency, (subtrees[leaves], labels), 1)
    return linear_sum_assignment(contingency, maximize=True)[1][subtrees]


def _compute_positions(hierarchy: Hierarchy, leaf_clusters: Integers) -> Floats:
    """Return each node's vertical position. Gaps between clusters leave room to label a cluster of one leaf."""
    leaf_count, cluster_count = len(leaf_clusters), len(np.unique(leaf_clusters))
    order = leaves_list(hierarchy.linkage) if leaf_count > 1 else np.zeros(1, int)
    gap, positions = (leaf_count - cluster_count) / max(cluster_count, 12), np.zeros(2 * leaf_count - 1)
    positions[order[1:]] = np.cumsum(1 + gap * (np.diff(leaf_clusters[order]) != 0))
    for node, pair in enumerate(hierarchy.linkage[:, :2].astype(int), leaf_count):
        positions[node] = positions[pair].mean()
    return positions


def _compute_cut_height(hierarchy: Hierarchy, cluster_count: int) -> float:
    if cluster_count == hierarchy.n_clusters:
        return hierarchy.threshold
    heights = np.arcsinh(np.r_[0, hierarchy.linkage[:, 2]] / LINEAR_WIDTH)
    lower, upper = np.r_[heights, heights[-1] + 0.6][-cluster_count - 1 :][:2]
    return float(LINEAR_WIDTH * np.sinh((lower + upper) / 2))


def _print_support(ax: Axes, support: Floats, heights: Floats, positions: Floats, merge_count: int) -> str:
    """Return the sentence of the caption that explains the numbers."""
    steps, note = (
        [*range(max(merge_count - MAX_LABELED_SPLITS_BELOW_CUT, 0), len(support))],
        "Numbers are posterior support.",
    )
    if len(steps) > MAX_LABELED_SPLITS:
        steps, note = [step for step in steps if support[step] < 0.995], "Numbers are support, if below 1.00."
    for step in sorted(steps, key=lambda step: abs(step - merge_count + 0.25)):
        add_label(
            ax,
            f"{support[step]:.2f}",
            (heights[step], positions[step]),
            SUPPORT_OFFSETS,
            va="center",
            fontsize="x-small",
            color=LINE_COLOR,
            bbox={"boxstyle": "square,pad=0.03", "facecolor": "white", "linewidth": 0, "alpha": 0.75},
        )
    return note


def _scale_significance(ax: Axes, max_height: float) -> None:
    limit = LINEAR_WIDTH * np.sinh(1.1 * np.arcsinh(max_height / LINEAR_WIDTH) + 0.2)
    ax.set_xscale("asinh", linear_width=LINEAR_WIDTH)
    ticks = [tick for tick in SIGNIFICANCE_TICKS if tick <= limit]
    ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    ax.xaxis.set_minor_locator(NullLocator())
    ax.set_xlim(0, limit)


def _label_clusters(ax: Axes, positions: Floats, leaf_clusters: Integers, sizes: Integers) -> None:
    """Put a tick label at the center of each cluster, from the largest, unless it would overlap an earlier one."""
    margin = 0.5 + 0.04 * positions.max()
    ax.set_ylim(positions.max() + margin, -margin)
    clusters = np.unique(leaf_clusters).tolist()
    ax.tick_params(
        "y", length=0, pad=5, labelsize="medium" if len(clusters) <= MAX_DEFAULT_FONT_CLUSTERS else "x-small"
    )
    ax.spines["left"].set_visible(False)
    font_size = float(ax.yaxis.get_major_ticks()[0].label1.get_fontsize())
    min_distance = font_size * (positions.max() + 2 * margin) / (72 * ax.bbox.height / ax.figure.dpi)
    ticks: dict[float, str] = {}
    for cluster in clusters:
        center = float(positions[leaf_clusters == cluster].mean())
        if all(abs(center - tick) >= min_distance for tick in ticks):
            ticks[center] = f"{cluster} (n = {sizes[cluster]:,})"
    ax.set_yticks([*ticks], [*ticks.values()])
