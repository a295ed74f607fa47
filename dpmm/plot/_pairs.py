"""The scatterplot matrix."""

from collections.abc import Sequence
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator

from .._types import Floats, Integers
from .._validation import check_choice, check_integer
from ..posterior import Posterior
from ..summaries.clusters import Clusters
from ._annotations import number_clusters
from ._colors import get_color
from ._data import compute_bin_edges, compute_limits, get_measurements, get_weights
from ._ellipses import ELLIPSE_MASS, draw_ellipse, is_approximately_normal
from ._style import (
    MAX_LEGEND_ENTRIES,
    add_caption,
    add_cluster_legend,
    label_axes,
    prepare_axes,
    scatter_clusters,
    subsample_indices,
)

MAX_PAIR_COLUMNS = 5
JITTER, MAX_LEVEL_TICKS, MAX_TICK_WIDTH = 0.25, 6, 6  # the first is in gaps between levels
MIN_ELLIPSE_SHARE = 0.005  # of the rows


def pairs(posterior: Posterior, ax: Axes | None = None, columns: Sequence[str | int] | None = None) -> Axes:
    """Plot a scatterplot matrix by cluster, with marginal histograms.

    A cluster has a 90% probability ellipse in the panels in which it is approximately normal. With more than seven
    clusters, the panel of the two columns that best separate them shows their numbers.

    Parameters
    ----------
    posterior : Posterior
        The result of `dpmm.sample`.
    ax : matplotlib.axes.Axes, optional
        The axes that contain the panels as insets. By default, those of a new figure.
    columns : sequence of str or int, optional
        Names or 0-based indices in `posterior.columns`. By default, the five columns with the largest ratio of
        between-cluster to within-cluster variance.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    InputError
        If an element of `columns` is not a modeled column.
    """
    labels, clusters = posterior.partition(), posterior.clusters()
    column_indices = _select_columns(clusters, columns)
    rows, column_count = get_measurements(posterior)[:, column_indices], len(column_indices)
    levels = [posterior.levels.get(posterior.columns[index], ()) for index in column_indices]
    points = rows + _sample_jitter(rows, levels)
    size = (3 if len(clusters) > MAX_LEGEND_ENTRIES else 1.5) * column_count
    ax = prepare_axes(ax, (min(size + 0.8, 7.2), min(size + 0.6, 7.0)))
    ax.set_axis_off()
    limits, panel_size = [compute_limits(column, 0.08) for column in points.T], 1 / column_count
    plotted_rows, ellipse_count = subsample_indices(len(rows), 4000), 0
    numbered_panel = sorted(np.argsort(-_compute_variance_ratios(clusters)[column_indices], kind="stable")[:2])
    for i, j in zip(*np.tril_indices(column_count), strict=True):
        panel = prepare_axes(
            ax.inset_axes((j * panel_size, 1 - (i + 1) * panel_size, 0.92 * panel_size, 0.92 * panel_size))
        )
        if i == j:
            _draw_stacked_histogram(
                panel,
                rows[:, i],
                labels,
                get_weights(posterior),
                compute_bin_edges(rows[:, i], posterior.resolution[column_indices[i]], 25),
            )
            panel.set_yticks([])
            panel.spines["left"].set_visible(False)
        else:
            scatter_clusters(panel, points[plotted_rows, j], points[plotted_rows, i], labels[plotted_rows], scale=0.45)
            pair = [column_indices[j], column_indices[i]]
            if not (levels[i] or levels[j]):
                ellipse_count += _draw_ellipses(
                    panel, rows[:, [j, i]], labels, clusters, pair, posterior.resolution[pair]
                )
            if len(clusters) > MAX_LEGEND_ENTRIES and [j, i] == numbered_panel:
                number_clusters(panel, rows[:, j], rows[:, i], labels, [(0, 0)], "x-small")
            panel.set_ylim(limits[i])
            _set_ticks(panel.yaxis, levels[i])
        panel.set_xlim(limits[j])
        _set_ticks(panel.xaxis, levels[j])
        panel.tick_params(labelbottom=i == column_count - 1, labelleft=j == 0, labelsize="small")
        names = [fill(posterior.columns[column_indices[index]], 20, max_lines=3, placeholder="…") for index in (j, i)]
        label_axes(panel, names[0] * int(i == column_count - 1), names[1] * int(i > j == 0), fontsize="small")
    add_cluster_legend(ax, labels, loc="upper right")
    notes = [f"{ELLIPSE_MASS:.0%} ellipses mark approximately normal clusters."] * (ellipse_count > 0)
    if column_count < len(posterior.columns):
        notes.append(f"{column_count} of {len(posterior.columns)} columns are shown.")
    add_caption(ax, "\n".join(notes))
    return ax


def _sample_jitter(rows: Floats, levels: list[tuple[str | float, ...]]) -> Floats:
    """Return offsets that spread the points of each level of a discrete column."""
    gaps = [
        np.diff(np.unique(cells[~np.isnan(cells)])).min() if len(each) > 1 else 0
        for cells, each in zip(rows.T, levels, strict=True)
    ]
    return np.random.default_rng(0).uniform(-JITTER, JITTER, rows.shape) * gaps


def _set_ticks(axis: Axis, levels: tuple[str | float, ...]) -> None:
    if not 0 < len(levels) <= MAX_LEVEL_TICKS:
        axis.set_major_locator(MaxNLocator(3))
        return
    positions = [index if isinstance(level, str) else level for index, level in enumerate(levels)]
    axis.set_ticks(positions, [str(level)[:MAX_TICK_WIDTH] for level in levels], parse_math=False)


def _select_columns(clusters: Clusters, columns: Sequence[str | int] | None) -> list[int]:
    names = clusters.columns
    if columns is not None:
        return [
            names.index(check_choice("column", each, names))
            if isinstance(each, str)
            else check_integer("column", each, 0, len(names) - 1)
            for each in columns
        ]
    return sorted(np.argsort(-_compute_variance_ratios(clusters), kind="stable")[:MAX_PAIR_COLUMNS])


def _compute_variance_ratios(clusters: Clusters) -> Floats:
    """Return each column's ratio of between-cluster to within-cluster variance."""
    means, variances = clusters.compute_moments()
    between_variances = clusters.weights @ (means - clusters.weights @ means) ** 2
    return between_variances / (clusters.weights @ variances + 1e-12 * between_variances + 1e-300)


def _draw_ellipses(
    ax: Axes, rows: Floats, labels: Integers, clusters: Clusters, pair: list[int], resolution: Floats
) -> int:
    """Return the number of ellipses drawn. `rows` and `resolution` hold only the columns in `pair`."""
    means, covariances, count = clusters.compute_moments()[0][:, pair], clusters.compute_covariances(pair), 0
    for k in np.flatnonzero(clusters.sizes >= MIN_ELLIPSE_SHARE * clusters.sizes.sum()).tolist():
        if is_approximately_normal(rows[labels == k], means[k], covariances[k], resolution):
            draw_ellipse(ax, means[k], covariances[k], get_color(k))
            count += 1
    return count


def _draw_stacked_histogram(ax: Axes, values: Floats, labels: Integers, weights: Floats, bins: Floats) -> None:
    baseline = np.zeros(len(bins) - 1)
    for k in range(labels.max() + 1):
        is_member = labels == k
        counts = np.histogram(values[is_member], bins, weights=weights[is_member])[0]
        ax.stairs(baseline + counts, bins, baseline=baseline, fill=True, color=get_color(k), alpha=0.8, linewidth=0)
        baseline = baseline + counts
