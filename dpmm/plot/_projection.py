"""The plot of a wide table in two dimensions."""

import numpy as np
from matplotlib.axes import Axes

from .._errors import InputError
from ..posterior import Posterior
from ._annotations import number_clusters
from ._data import get_measurements, get_weights
from ._discriminants import project_rows
from ._style import (
    MAX_LEGEND_ENTRIES,
    UPPER_RIGHT_LEGEND,
    add_caption,
    add_cluster_legend,
    label_axes,
    prepare_axes,
    scatter_clusters,
    subsample_indices,
)


def projection(posterior: Posterior, ax: Axes | None = None) -> Axes:
    """Plot the rows on the two directions that best separate the clusters.

    The directions are linear discriminants, with a ridge penalty, within the leading principal axes: at most one axis
    per ten rows, to prevent overfitting. With fewer than three clusters, principal axes complete them. Missing cells
    are imputed from the rest of their row, and a point mass is a missing cell with an indicator column.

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

    Raises
    ------
    InputError
        If the posterior has only one modeled column.

    Examples
    --------
    >>> import dpmm
    >>> dpmm.plot.projection(dpmm.sample(dpmm.datasets.faithful(), seed=0, progress=False)).get_xlabel()
    'Linear discriminant 1'
    """
    if len(posterior.columns) < 2:
        raise InputError("projection needs at least 2 modeled columns, not 1; use plot.fit")
    ax, labels, weights = prepare_axes(ax, (5.6, 4.0)), posterior.partition(), get_weights(posterior)
    plotted_rows = subsample_indices(len(labels))
    data, plotted_labels = posterior.data[plotted_rows], labels[plotted_rows]
    indicators = [
        np.where(np.isnan(cells := data[:, posterior.columns.index(name)]), np.nan, cells == value)
        for name, values in posterior.point_masses.items()
        for value in values
    ]
    rows = np.column_stack([get_measurements(posterior)[plotted_rows], *indicators])
    coordinates, discriminant_count = project_rows(rows, plotted_labels, weights[plotted_rows])
    x, y = coordinates.T
    scatter_clusters(ax, x, y, plotted_labels)
    if labels.max() >= MAX_LEGEND_ENTRIES:
        number_clusters(ax, x, y, plotted_labels)
    add_cluster_legend(ax, labels, **UPPER_RIGHT_LEGEND)
    caption = f"Projection of {len(posterior.columns):,} columns."
    add_caption(ax, caption + " Missing cells are imputed." * bool(np.isnan(data).any()))
    names = [f"Linear discriminant {index + 1}" for index in range(discriminant_count)]
    names += ["Principal axis of the residuals"] if names else ["Principal axis 1", "Principal axis 2"]
    return label_axes(ax, names[0], names[1])
