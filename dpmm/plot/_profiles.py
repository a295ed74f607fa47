"""The profile plot of the clusters."""

from textwrap import shorten

import numpy as np
from matplotlib.axes import Axes

from ..posterior import Posterior
from ..summaries.cluster_table import SPREADS
from ..summaries.clusters import Clusters
from ._colors import SECONDARY_COLOR, get_color, get_marker
from ._style import MAX_LEGEND_ENTRIES, UPPER_RIGHT_LEGEND, add_caption, add_cluster_legend, label_axes, prepare_axes

MAX_LINES, MAX_LEVELS_PER_COLUMN = 30, 8
MAX_LABEL_WIDTH = 36
LINE_INCHES, MARGIN_INCHES = 0.24, 1.2


def profiles(posterior: Posterior, ax: Axes | None = None, level: float = 0.9) -> Axes:
    """Plot each cluster's level probabilities, rates and means, with credible intervals.

    A probability is drawn from 0 to 1, and a binary column has one line. Any other statistic has its own scale, whose
    ends are labeled. At most the seven largest clusters and 30 lines are drawn, for the most relevant columns.

    Parameters
    ----------
    posterior : Posterior
        The result of `dpmm.sample`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.
    level : float, default 0.9
        The probability of the intervals.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import dpmm
    >>> answers = [["yes", "yes", "no"]] * 30 + [["no", "no", "yes"]] * 20
    >>> dpmm.plot.profiles(dpmm.sample(answers, seed=0)).get_xlabel()
    'Probability'
    """
    clusters = posterior.clusters(level)
    table, lines, count = clusters.table, select_lines(clusters), min(len(clusters), MAX_LEGEND_ENTRIES)
    ax = prepare_axes(ax, (6.0, compute_height(clusters)))
    values = np.array([table.estimates, table.lower, table.upper])[:, :count, lines]
    is_probability = np.array(table.statistics)[lines] == "probability"
    lows, highs = (
        np.where(is_probability, 0, values.min(axis=(0, 1))),
        np.where(is_probability, 1, values.max(axis=(0, 1))),
    )
    estimates, lowers, uppers = (values - lows) / np.where(highs > lows, highs - lows, 1)
    for k in range(count):
        y = np.arange(len(lines)) + 0.6 * ((k + 0.5) / count - 0.5)
        ax.hlines(y, lowers[k], uppers[k], color=get_color(k), linewidth=0.8)
        ax.plot(estimates[k], y, get_marker(k), color=get_color(k), markersize=3, markeredgewidth=0)
    for line in range(0, len(lines), 2):
        ax.axhspan(line - 0.5, line + 0.5, color="0.96", linewidth=0, zorder=0)
    for line in np.flatnonzero(~is_probability).tolist():
        for x, value, alignment in ((-0.015, lows[line], "right"), (1.015, highs[line], "left")):
            ax.text(
                x,
                line,
                f"{value:.0f}" if 999.5 <= abs(value) < 1e6 else f"{value:.3g}",
                ha=alignment,
                va="center",
                fontsize="x-small",
                color=SECONDARY_COLOR,
            )
    names = [
        shorten(table.columns[index], MAX_LABEL_WIDTH, placeholder="…")
        + (f", {table.statistics[index]}" if (text := table.levels[index]) is None else f" = {text[:MAX_LABEL_WIDTH]}")
        for index in lines
    ]
    ax.set_yticks(range(len(lines)), names, parse_math=False, fontsize="small")
    ax.tick_params(axis="y", length=0)
    margin = 0.02 if is_probability.all() else 0.2
    ax.set(xlim=(-margin, 1 + margin), ylim=(len(lines) - 0.5, -0.5))
    ax.set_xticks(np.linspace(0, 1, 5) if is_probability.any() else [])
    ax.spines["left"].set_visible(False)
    add_cluster_legend(ax, posterior.partition(), **UPPER_RIGHT_LEGEND)
    shown_count, notes = len({table.columns[index] for index in lines}), [f"Lines are {level:.0%} intervals."]
    if shown_count < len({*table.columns}):
        notes.append(f"{shown_count} of {len(posterior.columns):,} columns are shown.")
    add_caption(ax, " ".join(notes))
    quantities = ["probability"] * bool(is_probability.any()) + ["value between the labeled ends"] * (
        not is_probability.all()
    )
    return label_axes(ax, ", or ".join(quantities).capitalize(), "")


def compute_height(clusters: Clusters) -> float:
    """In inches."""
    return max(MARGIN_INCHES + LINE_INCHES * len(select_lines(clusters)), 2.2)


def select_lines(clusters: Clusters) -> list[int]:
    """Return indices into the table, in its order."""
    table, by_column = clusters.table, dict[str, list[int]]()
    for index, (column, statistic) in enumerate(zip(table.columns, table.statistics, strict=True)):
        by_column.setdefault(column, []).extend([index] * (statistic not in SPREADS))
    lines: list[int] = []
    for column in sorted(by_column, key=lambda name: -clusters.relevance[name]):
        indices = by_column[column]
        if len(indices) == 2 and table.levels[indices[0]] is not None:
            indices = indices[1:]
        indices = sorted(indices, key=lambda index: -np.ptp(table.estimates[:, index]))[:MAX_LEVELS_PER_COLUMN]
        if len(lines) + len(indices) > MAX_LINES:
            break
        lines += indices
    return sorted(lines)
