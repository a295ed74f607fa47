"""Whether two groups have outer tails. Two halves of a flat density have a valley by chance, but end abruptly."""

import numpy as np

from .._types import Floats, Integers

MAX_ROWS = 20_000
MIN_GROUP_ROWS = 10
MIN_TAIL_LENGTH = 2.2  # in standard deviations; that of a uniform distribution is √3


def has_outer_tails(rows: Floats, groups: Integers) -> bool:
    """Return whether, along their linear discriminant, groups 0 and 1 reach far enough away from each other.

    Rows of group -1, and those with missing cells, are ignored.
    """
    indices = np.flatnonzero((groups >= 0) & np.isfinite(rows).all(axis=1))
    indices = indices[:: len(indices) // MAX_ROWS + 1]
    rows, groups = rows[indices], groups[indices]
    if np.bincount(groups, minlength=2).min() < MIN_GROUP_ROWS:
        return False
    rows = rows - rows.mean(axis=0)
    scores = rows @ np.linalg.lstsq(rows, groups)[0]
    sides = [-scores[groups == 0], scores[groups == 1]]
    return bool(sum(np.max(side - side.mean()) - MIN_TAIL_LENGTH * side.std() for side in sides) > 0)
