"""How many clusters the associations among categorical columns need.

Within a latent class those columns are independent. Classes can overlap with no valley between them, and many small
ones all have shallow valleys. A cut by valleys alone would then merge the classes that explain the associations.
"""

import numpy as np

from .._types import Integers
from ..inference.model_spec import ModelSpec
from .merging import MergeTree
from .relevance import MAX_ROWS, count_levels, sum_indicator_squares

MIN_ASSOCIATED_COLUMNS, MIN_RELEVANCE = 3, 0.1  # with fewer such columns, latent classes are not identifiable
# Shares of the variance that the leaves explain. A cut must retain the first; one below the second is discarded.
MIN_RETAINED_SHARE, MIN_VALLEY_SHARE = 0.85, 2 / 3


def count_classes(model: ModelSpec, tree: MergeTree, leaf_labels: Integers, cluster_count: int) -> int:
    """Return `cluster_count` or, if that cut explains much less of those columns than the leaves do, a greater one."""
    columns = [column for column, each in model.preprocessing.types.items() if each.is_nominal]
    leaf_count = len(tree.pairs) + 1
    if len(columns) < MIN_ASSOCIATED_COLUMNS or cluster_count == leaf_count:
        return cluster_count
    indices = np.random.default_rng(0).permutation(np.flatnonzero(leaf_labels >= 0))[:MAX_ROWS]
    rows = model.preprocessing.select_columns(model.X[indices])
    tables = [count_levels(rows[:, column], leaf_labels[indices], leaf_count) for column in columns]
    totals = np.array([sum_indicator_squares(table.sum(axis=0, keepdims=True)) for table in tables]).clip(1e-9)

    def compute_explained_shares(count: int) -> np.ndarray:
        indicators = np.eye(count)[tree.cut(count)].T
        return (1 - np.array([sum_indicator_squares(indicators @ table) for table in tables]) / totals) * (
            totals > 1e-9
        )

    shares = compute_explained_shares(leaf_count)
    is_associated = shares > MIN_RELEVANCE + leaf_count / len(rows)
    if is_associated.sum() < MIN_ASSOCIATED_COLUMNS:
        return cluster_count

    def compute_retained_share(count: int) -> float:
        return float(compute_explained_shares(count)[is_associated].sum() / shares[is_associated].sum())

    if compute_retained_share(cluster_count) < MIN_VALLEY_SHARE:
        return leaf_count
    counts = range(cluster_count, leaf_count)
    return next((count for count in counts if compute_retained_share(count) >= MIN_RETAINED_SHARE), leaf_count)
