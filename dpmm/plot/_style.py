"""Shared plotting utilities: axes, legends, and scatter plots by cluster."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
lazy from matplotlib import pyplot

from .._types import Floats, Integers
from ._colors import SECONDARY_COLOR, get_color, get_marker

MAX_POINTS = 20_000
MAX_VECTOR_POINTS = 2_000
MAX_LEGEND_ENTRIES = 7
UPPER_RIGHT_LEGEND = {"loc": "upper left", "bbox_to_anchor": (1, 1)}


def prepare_axes(ax: Axes | None, size: tuple[float, float] = (4.8, 3.4)) -> Axes:
    if ax is None:
        ax = pyplot.subplots(figsize=size, layout="compressed")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def label_axes(ax: Axes, x: str, y: str, **style: Any) -> Axes:
    """Set the axis labels. Mathtext is disabled, because column names may contain dollar signs."""
    ax.set_xlabel(x, parse_math=False, **style)
    ax.set_ylabel(y, parse_math=False, **style)
    return ax


def add_caption(ax: Axes, text: str) -> None:
    """Put `text` above the axes. The centered title remains free for the caller."""
    ax.set_title(text, loc="left", fontsize="small", color=SECONDARY_COLOR, parse_math=False)


def subsample_indices(n: int, max_count: int = MAX_POINTS) -> Integers:
    """Return the sorted indices of a fixed random subset of at most `max_count` of `n` rows."""
    return np.arange(n) if n <= max_count else np.sort(np.random.default_rng(0).choice(n, max_count, replace=False))


def scatter_clusters(ax: Axes, x: Floats, y: Floats, labels: Integers, scale: float = 1) -> None:
    plotted_rows = subsample_indices(len(x))
    area = scale * float(np.clip(400 / np.sqrt(len(plotted_rows)), 2, 14))
    for cluster in np.unique(labels[plotted_rows]).tolist():
        rows = plotted_rows[labels[plotted_rows] == cluster]
        ax.plot(
            x[rows],
            y[rows],
            get_marker(cluster),
            color=get_color(cluster),
            markersize=area**0.5,
            markeredgewidth=0,
            alpha=0.8,
            rasterized=len(plotted_rows) > MAX_VECTOR_POINTS,
        )


def add_cluster_legend(ax: Axes, labels: Integers, **legend_options: Any) -> None:
    sizes = np.bincount(labels)
    handles = [
        Line2D(
            [], [], linestyle="", marker=get_marker(k), color=get_color(k), markersize=4, label=f"{k} (n = {size:,})"
        )
        for k, size in enumerate(sizes[:MAX_LEGEND_ENTRIES])
    ]
    if len(sizes) > len(handles):
        handles.append(Line2D([], [], linestyle="", label=f"and {len(sizes) - len(handles)} more"))
    ax.legend(handles=handles, title="Cluster", frameon=False, alignment="left", handletextpad=0.1, **legend_options)
