"""Operations on label vectors: canonical numbering, contingency tables and agreement."""

from typing import Any

import numpy as np

from .._errors import InputError
from .._types import Integers
from .._validation import encode_labels


def relabel_by_first_row(labels: Integers) -> Integers:
    """Number the clusters in order of first appearance."""
    return np.argsort(np.argsort(_find_first_rows(labels))).astype(np.intc)[labels]


def relabel_by_size(labels: Integers, frequencies: Integers | None = None) -> Integers:
    """Number the clusters from the largest."""
    return rank_by_size(labels, frequencies)[labels]


def rank_by_size(labels: Integers, frequencies: Integers | None = None) -> Integers:
    """Return each cluster's rank from the largest, breaking ties by first appearance."""
    return np.argsort(np.lexsort((_find_first_rows(labels), -np.bincount(labels, frequencies))))


def compute_contingency(first: Integers, second: Integers) -> Integers:
    shape = int(first.max()) + 1, int(second.max()) + 1
    return np.bincount(first.astype(np.intp) * shape[1] + second, minlength=shape[0] * shape[1]).reshape(shape)


def adjusted_rand_index(first: Any, second: Any) -> float:
    """Return the adjusted Rand index of two labelings.

    Parameters
    ----------
    first, second : array_like of shape (n,)
        Labels of any type.

    Returns
    -------
    float
        1 if they define the same partition, and about 0 if they are independent.

    Examples
    --------
    >>> dpmm.adjusted_rand_index([0, 0, 1, 1], ["b", "b", "a", "a"])
    1.0
    """
    first, second = encode_labels("first", first), encode_labels("second", second)
    if len(first) != len(second):
        raise InputError(f"first has {len(first)} labels, but second has {len(second)}")
    table = compute_contingency(first, second).astype(float)
    joint, rows, columns, total = (np.sum(m * (m - 1)) for m in (table, table.sum(1), table.sum(0), table.sum()))
    if joint == rows == columns:
        return 1.0
    expected = rows * columns / total
    return float((joint - expected) / ((rows + columns) / 2 - expected))


def _find_first_rows(labels: Integers) -> Integers:
    first_rows = np.full(int(labels.max()) + 1, len(labels))
    np.minimum.at(first_rows, labels, np.arange(len(labels)))
    return first_rows
