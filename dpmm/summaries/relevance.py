"""How much of each column's variation a partition explains."""

import numpy as np

from .._types import Floats, Integers
from ..inference.model_spec import ModelSpec

MAX_ROWS = 50_000


def compute_relevance(model: ModelSpec, labels: Integers) -> dict[str, float]:
    """Return each column's adjusted R² on the clusters. That of a categorical column pools its levels' indicators."""
    indices = np.random.default_rng(0).permutation(model.n)[:MAX_ROWS]
    rows, labels = model.preprocessing.select_columns(model.X[indices]), labels[indices]
    for mass in model.preprocessing.patterns.masses if model.preprocessing.patterns else ():
        if mass.value:  # a code, unlike a zero, is not on the column's scale
            rows[mass.match(rows[:, mass.column]), mass.column] = np.nan
    relevance = {}
    for column, (name, cells) in enumerate(zip(model.columns, rows.T, strict=True)):
        column_type, is_observed = model.preprocessing.types.get(column), ~np.isnan(cells)
        compute_squares = _sum_level_squares if column_type and column_type.is_nominal else _sum_squares
        cells, clusters = cells[is_observed], np.unique(labels[is_observed], return_inverse=True)[1]
        relevance[name] = 0.0
        if len(cells) > (count := clusters.max(initial=0) + 1) and (total := compute_squares(cells, 0 * clusters)) > 0:
            within = compute_squares(cells, clusters) / (len(cells) - count)
            relevance[name] = max(1 - within / (total / (len(cells) - 1)), 0.0)
    return relevance


def _sum_squares(cells: Floats, clusters: Integers) -> float:
    return float(np.sum((cells - (np.bincount(clusters, cells) / np.bincount(clusters))[clusters]) ** 2))


def _sum_level_squares(cells: Floats, clusters: Integers) -> float:
    return sum_indicator_squares(count_levels(cells, clusters, clusters.max() + 1))


def count_levels(cells: Floats, clusters: Integers, cluster_count: int) -> Integers:
    """Return the contingency table of the clusters and the values other than NaN."""
    levels, codes = np.unique(cells[is_observed := ~np.isnan(cells)], return_inverse=True)
    counts = np.bincount(clusters[is_observed] * len(levels) + codes, minlength=cluster_count * len(levels))
    return counts.reshape(cluster_count, len(levels))


def sum_indicator_squares(counts: np.ndarray) -> float:
    """Return the levels' indicators' sum of squares within the rows of a contingency table."""
    return float(counts.sum() - np.sum(counts**2 / counts.sum(axis=1, keepdims=True).clip(1)))
