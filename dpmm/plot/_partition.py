"""Plots of the posterior uncertainty of the partition."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

from ..posterior import Posterior
from ._annotations import STACKED_OFFSETS, number_clusters
from ._colors import get_color
from ._style import (
    MAX_LEGEND_ENTRIES,
    UPPER_RIGHT_LEGEND,
    add_cluster_legend,
    label_axes,
    prepare_axes,
    scatter_clusters,
    subsample_indices,
)

MAX_MATRIX_ROWS = 600


def coclustering(posterior: Posterior, ax: Axes | None = None) -> Axes:
    """Plot the posterior similarity matrix: the probability that two rows are in the same component.

    Rows are sorted by cluster, component and certainty, and are subsampled to at most 600. A cluster of several
    components has several blocks.

    Parameters
    ----------
    posterior : Posterior
        The result of `dpmm.sample`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    ax, labels = prepare_axes(ax, (4.9, 3.8)), posterior.partition()
    rows = np.lexsort((-posterior.certainty(), posterior.partition(merge=False), labels))
    rows = rows[subsample_indices(len(labels), MAX_MATRIX_ROWS)]
    n, cluster_colors = len(labels), np.array([[to_rgb(get_color(k)) for k in labels[rows]]])
    image = ax.imshow(
        posterior.coclustering(rows), cmap="Greys", vmin=0, vmax=1, extent=(0, n, n, 0), interpolation="none"
    )
    ax.imshow(cluster_colors, extent=(0, n, -0.01 * n, -0.04 * n), interpolation="none")
    sizes = np.bincount(labels)
    centers, clusters = np.cumsum(sizes) - sizes / 2, np.arange(len(sizes))
    number_clusters(ax, centers, np.full(len(sizes), -0.025 * n), clusters, [(0, 0)])
    ax.set(xlim=(0, n), ylim=(n, -0.04 * n))
    ax.figure.colorbar(image, ax=ax, label="Probability of sharing a component", shrink=0.8)
    return label_axes(ax, "Row, sorted by cluster", "Row, sorted by cluster")


def uncertainty(posterior: Posterior, ax: Axes | None = None) -> Axes:
    """Plot each row's assignment uncertainty, ``1 - posterior.certainty()``, sorted within clusters.

    Parameters
    ----------
    posterior : Posterior
        The result of `dpmm.sample`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    ax, labels, certainty = prepare_axes(ax), posterior.partition(), posterior.certainty()
    rows = np.lexsort((-certainty, labels))
    scatter_clusters(ax, np.arange(len(rows), dtype=float), 1 - certainty[rows], labels[rows], scale=0.6)
    if labels.max() >= MAX_LEGEND_ENTRIES:
        sizes = np.bincount(labels)
        centers, clusters = np.cumsum(sizes) - sizes / 2, np.arange(len(sizes))
        number_clusters(ax, centers, np.full(len(sizes), 0.97), clusters, STACKED_OFFSETS)
    ax.set_ylim(-0.02, 1.02)
    add_cluster_legend(ax, labels, **UPPER_RIGHT_LEGEND)
    return label_axes(ax, "Row, sorted by cluster", "Probability of another cluster")
