"""Trace plots, and the distributions of the numbers of components and clusters."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .._validation import check_choice
from ..posterior import Posterior
from ._colors import COLORS, LINE_COLOR, SECONDARY_COLOR, get_color
from ._style import label_axes, prepare_axes

MAX_TRACE_POINTS = 1000
TRACE_LABELS = {
    "n_clusters": "Components, K",
    "alpha": "α",
    "entropy": "Entropy (nats)",
    "log_joint": "Log joint",
    "kappa": "ρ",
    "dof": "β",
}


def traces(posterior: Posterior, ax: Axes | None = None, name: str = "n_clusters") -> Axes:
    """Plot a scalar trace, with one line per chain, thinned to at most 1,000 draws.

    Parameters
    ----------
    posterior : Posterior
        The result of `dpmm.sample`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.
    name : {"n_clusters", "alpha", "entropy", "log_joint", "kappa", "dof"}, default "n_clusters"
        The trace to plot. "n_clusters" counts occupied components.
        "kappa" and "dof" are available only if they have hyperpriors.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    InputError
        If `name` is not one of the posterior's scalar traces.
    """
    values = posterior.trace[check_choice("name", name, [each for each in TRACE_LABELS if each in posterior.trace])]
    ax, draw_indices = (
        prepare_axes(ax, (6.5, 2.2)),
        np.arange(0, posterior.draws, -(-posterior.draws // MAX_TRACE_POINTS)),
    )
    for chain, line in enumerate(values):
        ax.plot(
            draw_indices, line[draw_indices], color=get_color(chain), linewidth=0.5, alpha=0.75, label=f"Chain {chain}"
        )
    if name == "n_clusters":
        ax.yaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    elif name in ("alpha", "kappa", "dof") and values.max() > 100 * values.min() > 0:
        ax.set_yscale("log")
        ax.yaxis.set_major_formatter("{x:g}")
    ax.margins(x=0)
    return label_axes(ax, "Draw", TRACE_LABELS[name])


def n_clusters(posterior: Posterior, ax: Axes | None = None) -> Axes:
    """Plot the posterior and prior of the number of occupied components, and the posterior of the number of clusters.

    The last is `Hierarchy.n_clusters_pmf`. If `Posterior.select_clusters` changed the count, a line marks it.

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
    ax, posterior_pmf, prior_pmf = (
        prepare_axes(ax),
        posterior.n_clusters_pmf(),
        posterior.process.n_clusters_pmf(posterior.labels.shape[2]),
    )
    hierarchy, selected_count = posterior.build_hierarchy(), int(posterior.partition().max()) + 1
    max_count = max(
        len(posterior_pmf),
        min(int(np.searchsorted(np.cumsum(prior_pmf), 0.95)) + 1, 3 * len(posterior_pmf) + 5, len(prior_pmf)),
    )
    bars = ax.bar(
        np.arange(len(posterior_pmf)) + 1,
        posterior_pmf,
        color=COLORS[0],
        width=0.8 if max_count < 60 else 1,
        label="Components, posterior",
    )
    handles = ax.plot(
        np.arange(max_count) + 1,
        prior_pmf[:max_count],
        color=LINE_COLOR,
        linewidth=0.8,
        marker="o" * (max_count < 60),
        markersize=3,
        label="Components, prior",
    )
    counts = np.flatnonzero(hierarchy.n_clusters_pmf) + 1
    probabilities = hierarchy.n_clusters_pmf[counts - 1]
    ax.vlines(counts, 0, probabilities, color=COLORS[1], linewidth=1.2)
    handles += ax.plot(counts, probabilities, "D", color=COLORS[1], markersize=3.5, label="Clusters, posterior")
    if selected_count != hierarchy.n_clusters:
        handles.append(ax.axvline(selected_count, color=SECONDARY_COLOR, linestyle=":", label="Clusters, selected"))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set_xlim(0.3, max_count + 0.7)
    ax.legend(
        handles=[bars, *handles],
        frameon=False,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=2,
        fontsize="small",
        borderaxespad=0,
        columnspacing=1,
    )
    return label_axes(ax, "Number of components or clusters", "Probability")
