"""Text labels that avoid each other, and the numbering of clusters."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.text import Annotation
from matplotlib.transforms import Bbox
from scipy.spatial.distance import cdist

from .._types import Floats, Integers
from ._colors import get_color
from ._style import subsample_indices

type Offsets = Sequence[tuple[float, float]]  # in points

NEARBY_OFFSETS = ((0, 0), (0, 12), (0, -12), (15, 0), (-15, 0))
STACKED_OFFSETS = tuple((0, -12 * level) for level in range(6))
MAX_ANCHOR_CANDIDATES = 200
MAX_NUMBERED_CLUSTERS = 200
MIN_COVERED_ROWS = 10  # a number is offset from a smaller cluster, which it would hide
LABEL_PADDING = 0.8  # in points


class MovableLabel(Annotation):
    """An annotation at the first of `offsets` at which it overlaps none of `predecessors`, or else omitted.

    The offset is chosen at draw time, because the size of the axes is not known before the layout.
    """

    def __init__(
        self, text: str, xy: tuple[float, float], offsets: Offsets, predecessors: Sequence[MovableLabel], **style: Any
    ) -> None:
        super().__init__(
            text, xy, offsets[0], textcoords="offset points", parse_math=False, in_layout=False, zorder=5, **style
        )
        self.offsets, self.predecessors = offsets, tuple(predecessors)
        self.drawn_extent: Bbox | None = None

    def draw(self, renderer: RendererBase) -> None:
        occupied = [each.drawn_extent for each in self.predecessors if each.drawn_extent is not None]
        self.drawn_extent = None
        for offset in self.offsets:
            self.xyann = offset
            extent = self.get_window_extent(renderer).padded(LABEL_PADDING * self.figure.dpi / 72)
            if not extent.count_overlaps(occupied):
                self.drawn_extent = extent
                super().draw(renderer)
                return


def add_label(ax: Axes, text: str, xy: tuple[float, float], offsets: Offsets, **style: Any) -> None:
    """Add a `MovableLabel`. Labels that were added to `ax` earlier take precedence."""
    predecessors = [each for each in ax.texts if isinstance(each, MovableLabel)]
    ax.add_artist(MovableLabel(text, xy, offsets, predecessors, clip_on=False, **style))


def number_clusters(
    ax: Axes, x: Floats, y: Floats, labels: Integers, offsets: Offsets = NEARBY_OFFSETS, font_size: str = "small"
) -> None:
    """Print each cluster's number at its row of highest local density. The mean of a ring would be outside it."""
    points = np.column_stack([x, y])
    is_shown = np.isfinite(points).all(axis=1)
    points, labels = points[is_shown], labels[is_shown]
    for cluster in np.unique(labels)[:MAX_NUMBERED_CLUSTERS].tolist():
        members = points[labels == cluster]
        members = members[subsample_indices(len(members), MAX_ANCHOR_CANDIDATES)]
        scaled = members / np.where((ranges := np.ptp(points, axis=0)) > 0, ranges, 1)
        radii = np.sort(cdist(scaled, scaled), axis=1)[:, len(members) // 4]
        box = {"boxstyle": "round,pad=0.12", "facecolor": "white", "edgecolor": get_color(cluster), "linewidth": 0.7}
        add_label(
            ax,
            str(cluster),
            tuple(members[radii.argmin()]),
            offsets[1:] if offsets == NEARBY_OFFSETS and len(members) < MIN_COVERED_ROWS else offsets,
            ha="center",
            va="center",
            fontsize=font_size,
            color="black",
            bbox=box,
        )
