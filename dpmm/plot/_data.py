"""The cells, weights, axis limits and histogram bins that the plots of the data share."""

from collections.abc import Mapping, Sequence

import numpy as np

from .._types import Floats
from ..posterior import Posterior


def get_measurements(posterior: Posterior) -> Floats:
    """Return the data without point masses, because a code such as -999 would determine the axis limits."""
    rows = mask_values(posterior, posterior.data, posterior.point_masses)
    return np.where(np.isnan(rows).all(axis=0), posterior.data, rows)


def mask_values(posterior: Posterior, rows: Floats, *mappings: Mapping[str, Sequence[float | None]]) -> Floats:
    for name, values in (item for mapping in mappings for item in mapping.items()):
        cells = rows[:, posterior.columns.index(name)]
        cells[np.isin(cells, np.array(values, float))] = np.nan
    return rows


def get_weights(posterior: Posterior) -> Floats:
    return np.ones(len(posterior.data)) if posterior.sample_weight is None else posterior.sample_weight.astype(float)


def compute_limits(values: Floats, margin: float) -> tuple[float, float]:
    low, high = np.nanmin(values), np.nanmax(values)
    padding = margin * (high - low) or abs(low) or 1
    return low - padding, high + padding


def compute_bin_edges(values: Floats, resolution: float, max_bin_count: int) -> Floats:
    """Return histogram edges. The bin width is a multiple of a nonzero `resolution`, to avoid aliasing."""
    low, high = compute_limits(values, 0.001)
    width = (high - low) / np.clip(3 * np.sqrt(len(values)), 10, max_bin_count)
    if resolution:
        low, width = np.nanmin(values) - resolution / 2, resolution * np.ceil(width / resolution)
    return np.arange(low, high + width, width)
