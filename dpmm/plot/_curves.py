"""The fitted curves of a mixture of regressions."""

import numpy as np
from matplotlib.axes import Axes

from .._errors import InputError
from .._types import Floats
from .._validation import check_fraction
from ..data.column_keys import find_column
from ..families.product import Product
from ..families.regression import LinearRegression
from ..posterior import Posterior
from ._colors import get_color
from ._style import UPPER_RIGHT_LEGEND, add_caption, add_cluster_legend, label_axes, prepare_axes, scatter_clusters

DEGREES, MIN_EXPLAINED_SHARE = (8, 1), 0.999  # the first, if it explains that much: a basis function of the covariate
GRID_SIZE = 200


def curves(posterior: Posterior, ax: Axes | None = None, column: str | int | None = None, level: float = 0.9) -> Axes:
    """Plot each cluster's regression curve against one covariate, with a pointwise credible band, over the data.

    Along a curve, another covariate that is a function of this one, such as its square, follows that function. Any
    other follows its linear trend, and the points are adjusted for their deviations from it.

    Parameters
    ----------
    posterior : Posterior
        The result of `dpmm.sample` with a `LinearRegression`, which may be a block of a `Product`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.
    column : str or int, optional
        The covariate's name, or its index in `posterior.columns`. By default, the first.
    level : float, default 0.9
        The probability of the bands.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    InputError
        If the prior has no regression, or `column` is not one of its covariates.
    """
    if not (regression := find_regression(posterior)):
        raise InputError(f"curves needs a LinearRegression prior, not {posterior.prior.describe()}; use plot.fit")
    (name, response, covariates), tail = regression, (1 - check_fraction("level", level)) / 2
    index = covariates[0] if column is None else find_column("column", column, posterior.columns)
    if index not in covariates:
        raise InputError(f"column must be a covariate of {posterior.columns[response]!r}, not {column!r}")
    ax, rows, labels = prepare_axes(ax, (5.4, 3.6)), posterior.data, posterior.partition()
    is_complete = ~np.isnan(rows[:, [response, *covariates]]).any(axis=1)
    x, y, design = rows[is_complete, index], rows[is_complete, response], rows[is_complete][:, covariates]
    draws, shown_labels = posterior.clusters().draws[name], labels[is_complete]
    trends = [_fit_trend(x, cells) for cells in design.T]
    deviations = design - np.column_stack([trend(x) for trend in trends])
    scatter_clusters(ax, x, y - np.vecdot(deviations, draws.mean(axis=0)[shown_labels, 1:]), shown_labels, scale=0.5)
    for k in np.unique(shown_labels).tolist():
        grid = np.linspace(x[shown_labels == k].min(), x[shown_labels == k].max(), GRID_SIZE)
        means = draws[:, k] @ np.array([np.ones(GRID_SIZE), *(trend(grid) for trend in trends)])
        ax.fill_between(
            grid, *np.quantile(means, [tail, 1 - tail], axis=0), color=get_color(k), alpha=0.25, linewidth=0
        )
        ax.plot(grid, means.mean(axis=0), color=get_color(k))
    add_cluster_legend(ax, labels, **UPPER_RIGHT_LEGEND)
    is_adjusted = bool(np.any(deviations.var(axis=0) > (1 - MIN_EXPLAINED_SHARE) * design.var(axis=0)))
    add_caption(
        ax, f"Bands are {level:.0%} intervals." + " Points are adjusted for the other covariates." * is_adjusted
    )
    return label_axes(ax, posterior.columns[index], posterior.columns[response])


def find_regression(posterior: Posterior) -> tuple[str, int, list[int]] | None:
    """Return the name of the first regression's coefficients, and the indices of its response and its covariates."""
    prior, columns = posterior.prior, np.arange(len(posterior.columns))
    for prefix, positions, family, *_ in prior.parts if isinstance(prior, Product) else [("", columns, prior)]:
        if isinstance(family, LinearRegression):
            return (
                f"{prefix}coefficient",
                int(positions[family.response]),
                np.delete(positions, family.response).tolist(),
            )
    return None


def _fit_trend(x: Floats, cells: Floats) -> np.polynomial.Chebyshev:
    for degree in DEGREES:
        trend = np.polynomial.Chebyshev.fit(x, cells, min(degree, len(np.unique(x)) - 1), full=True)[0]
        if np.var(cells - trend(x)) <= (1 - MIN_EXPLAINED_SHARE) * cells.var():
            break
    return trend
