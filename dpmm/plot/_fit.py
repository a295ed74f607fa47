"""Plots of the fitted mixture over the data."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .._errors import InputError
from .._types import Floats
from ..posterior import Posterior
from ._annotations import number_clusters
from ._colors import BAND_COLOR, LINE_COLOR, SECONDARY_COLOR, get_color
from ._curves import curves, find_regression
from ._data import compute_bin_edges, compute_limits, get_measurements, get_weights, mask_values
from ._pairs import pairs
from ._profiles import profiles
from ._projection import projection
from ._style import (
    MAX_LEGEND_ENTRIES,
    UPPER_RIGHT_LEGEND,
    add_cluster_legend,
    label_axes,
    prepare_axes,
    scatter_clusters,
    subsample_indices,
)

CONTOUR_STYLES = {0.99: "dotted", 0.9: "dashed", 0.5: "solid"}  # by enclosed probability mass
MAX_COLUMNS_FOR_PAIRS = 10
MAX_GRID_MEANS, MAX_UNIT_BINS = 30, 80
LOWER_RIGHT_LEGEND: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (1, 0), "alignment": "left"}


def fit(posterior: Posterior, ax: Axes | None = None, level: float = 0.9) -> Axes:
    """Plot the fitted mixture over the data.

    For one column, this draws the posterior predictive density with a pointwise credible band. For two, it draws the
    point estimate of the partition with predictive density contours. For three to ten, it calls `pairs`, and for more,
    `projection`. A column of counts has its probabilities drawn. If at least half of the columns have discrete
    families, it calls `profiles` instead, and for a regression, `curves`.

    Parameters
    ----------
    posterior : Posterior
        The result of `dpmm.sample`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.
    level : float, default 0.9
        The probability of the credible band. It is not used by `pairs`, `projection` or the contours.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    InputError
        If `level` is used and is not between 0 and 1.

    Examples
    --------
    >>> import dpmm
    >>> posterior = dpmm.sample(dpmm.datasets.galaxies(), seed=0, progress=False)
    >>> dpmm.plot.fit(posterior, level=0.95).get_ylabel()
    'Density'
    """
    if (plot := select_plot(posterior)) is not None:
        return plot(posterior, ax, level=level) if plot in (curves, profiles) else plot(posterior, ax)
    if len(posterior.columns) == 2:
        is_numbered = posterior.partition().max() >= MAX_LEGEND_ENTRIES
        return _plot_bivariate(posterior, prepare_axes(ax, (7.2, 5.2)) if is_numbered else prepare_axes(ax))
    return _plot_univariate(posterior, prepare_axes(ax), level)


def select_plot(posterior: Posterior) -> Callable[..., Axes] | None:
    """Return the function that `fit` calls, or None if it draws the density itself."""
    types = posterior.prior.get_column_types(column_count := len(posterior.columns))
    if find_regression(posterior):
        return curves
    if 2 * (types.count("categorical") + types.count("count") * (column_count > 1)) >= column_count:
        return profiles
    return projection if column_count > MAX_COLUMNS_FOR_PAIRS else pairs if column_count > 2 else None


def _plot_univariate(posterior: Posterior, ax: Axes, level: float) -> Axes:
    values, labels = get_measurements(posterior)[:, 0], posterior.partition()
    limits, is_shown = compute_limits(values, 0.1), ~np.isnan(values)
    observed = np.unique(values[is_shown])
    grids = [np.linspace(*limits, 400), np.linspace(observed[0], observed[-1], 400)]
    grid = next((each for each in grids if _is_in_support(posterior, each[:, None])), observed)
    is_discrete = grid is observed
    if is_discrete and _is_in_support(posterior, (integers := np.unique(grids[1].round()))[:, None]):
        grid = integers
    band = posterior.density_band(grid, level)
    bins = compute_bin_edges(values, 1 if is_discrete else posterior.resolution[0], 60)
    if is_discrete and np.ptp(observed) <= MAX_UNIT_BINS:
        bins = np.arange(observed[0] - 0.5, observed[-1] + 1)
    # Cells at a point mass are not drawn, but count in the total, as they do in the density.
    weights = get_weights(posterior)
    weights /= weights[~np.isnan(posterior.data[:, 0])].sum() * np.diff(bins)[0]
    ax.hist(
        values[is_shown],
        bins.tolist(),
        weights=weights[is_shown],
        histtype="step",
        color=SECONDARY_COLOR,
        linewidth=0.6,
        label="Data",
    )
    ax.fill_between(grid, band.lower, band.upper, color=BAND_COLOR, linewidth=0, zorder=0, label=f"{level:.0%} band")
    quantity = "probability" if is_discrete else "density"
    ax.plot(grid, band.mean, color=LINE_COLOR, marker="." * is_discrete, label=f"Predictive {quantity}")
    plotted_rows, y_max = subsample_indices(len(values), 1000), ax.get_ylim()[1]
    ax.vlines(
        values[plotted_rows],
        -0.05 * y_max,
        -0.015 * y_max,
        colors=[get_color(k) for k in labels[plotted_rows]],
        linewidth=0.7,
    )
    if labels.max() > 0:
        number_clusters(ax, values, np.full(len(values), -0.085 * y_max), labels, [(0, 0)])
    ax.set(xlim=limits, ylim=((-0.12 if labels.max() > 0 else -0.06) * y_max, y_max))
    ax.legend(frameon=False)
    return label_axes(ax, posterior.columns[0], quantity.capitalize())


def _plot_bivariate(posterior: Posterior, ax: Axes) -> Axes:
    rows, labels = get_measurements(posterior), posterior.partition()
    _draw_contours(posterior, ax, rows)
    scatter_clusters(ax, rows[:, 0], rows[:, 1], labels)
    if labels.max() >= MAX_LEGEND_ENTRIES:
        number_clusters(ax, rows[:, 0], rows[:, 1], labels)
    add_cluster_legend(ax, labels, **UPPER_RIGHT_LEGEND)
    return label_axes(ax, *posterior.columns)


def _draw_contours(posterior: Posterior, ax: Axes, rows: Floats) -> None:
    """Draw the predictive density's contours and their legend, unless the grid leaves the family's support."""
    # Add the cluster means to the grid, which could otherwise miss a narrow mode.
    means = posterior.clusters().compute_moments()[0][:MAX_GRID_MEANS].T
    grids = (np.linspace(*compute_limits(column, 0.15), 52) for column in rows.T)
    x, y = np.meshgrid(*map(np.union1d, grids, means, strict=True))
    if not _is_in_support(posterior, points := np.column_stack([x.ravel(), y.ravel()])):
        return
    densities = posterior.logpdf(points).reshape(x.shape)
    simulated = mask_values(posterior, posterior.simulate(1500, seed=0), posterior.point_masses, posterior.bounds)
    is_continuous = ~np.isnan(simulated).any(axis=1)
    simulated = simulated[is_continuous] if is_continuous.any() else simulated
    levels = np.quantile(posterior.logpdf(simulated), 1 - np.array(list(CONTOUR_STYLES)))
    lines = ax.contour(
        x, y, densities, levels, colors=LINE_COLOR, linewidths=0.5, linestyles=list(CONTOUR_STYLES.values()), zorder=3
    )
    mass_labels = [f"{mass:.0%}" for mass in CONTOUR_STYLES]
    contour_legend = ax.legend(
        lines.legend_elements()[0][::-1], mass_labels[::-1], title="Mass within", frameon=False, **LOWER_RIGHT_LEGEND
    )
    ax.add_artist(contour_legend).set_clip_on(False)


def _is_in_support(posterior: Posterior, rows: Floats) -> bool:
    try:
        posterior.prior.check_values(rows, posterior.columns)
    except InputError:
        return False
    return True
