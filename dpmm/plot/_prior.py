"""Plots of draws from the prior."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .._errors import InputError
from .._validation import check_integer
from ..datasets import from_prior
from ..families.base import Family
from ..model.partition_priors import PartitionPrior
from ..summaries.labels import relabel_by_size
from ._colors import LINE_COLOR, get_color
from ._style import label_axes, prepare_axes, scatter_clusters


def stick_breaking(process: PartitionPrior, base: Any, ax: Axes | None = None, draws: int = 5, seed: Any = 0) -> Axes:
    """Plot the distribution functions of random measures, and that of their base measure if it has a `ppf` method.

    Parameters
    ----------
    process : PartitionPrior
        The process to draw the measures from.
    base : frozen SciPy distribution or Family
        A one-dimensional base measure.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.
    draws : int, default 5
        The number of random measures.
    seed : int or numpy.random.Generator, default 0
        The random seed.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    InputError
        If `base` is not one-dimensional, or `draws` is not a positive integer.

    Examples
    --------
    >>> import dpmm
    >>> from scipy import stats
    >>> len(dpmm.plot.stick_breaking(dpmm.DirichletProcess(3), stats.norm(), draws=4).lines)
    5
    """
    ax, rng = prepare_axes(ax), np.random.default_rng(seed)
    measures = [process.sample_measure(base, rng, leftover=1e-3) for _ in range(check_integer("draws", draws))]
    if measures[0].locations.ndim > 1:
        raise InputError("stick_breaking needs a one-dimensional base")
    if hasattr(base, "ppf"):
        grid = np.linspace(base.ppf(0.001), base.ppf(0.999), 600)
        ax.plot(grid, base.cdf(grid), color=LINE_COLOR, linestyle="--", zorder=3, label="Base")
        ax.legend(frameon=False, loc="upper left")
    else:
        low, high = np.quantile(np.concatenate([each.locations for each in measures]), [0.01, 0.99])
        grid = np.linspace(low, high, 600)
    for k, measure in enumerate(measures):
        ax.step(grid, measure.cdf(grid), where="post", color=get_color(k), linewidth=0.9)
    return label_axes(ax, "θ", "G(−∞, θ]")


def prior_data(
    prior: Family, process: PartitionPrior | None = None, ax: Axes | None = None, n: int = 500, seed: Any = 0
) -> Axes:
    """Plot a prior predictive data set by cluster: a histogram for one column, or else the first two columns.

    Parameters
    ----------
    prior : Family
        The base measure.
    process : PartitionPrior, optional
        The partition prior. By default, ``DirichletProcess(1)``.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.
    n : int, default 500
        The number of rows.
    seed : int or numpy.random.Generator, default 0
        The random seed.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    InputError
        If `dpmm.datasets.from_prior` rejects an argument.
    """
    ax, data = prepare_axes(ax), from_prior(n, prior=prior, process=process, seed=seed)
    labels = relabel_by_size(np.asarray(data.labels))
    if len(data.columns) > 1:
        scatter_clusters(ax, data.X[:, 0], data.X[:, 1], labels)
        return label_axes(ax, *data.columns[:2])
    clusters = range(labels.max() + 1)
    ax.hist([data.X[labels == k, 0] for k in clusters], 50, stacked=True, color=[get_color(k) for k in clusters])
    return label_axes(ax, data.columns[0], "Rows")
