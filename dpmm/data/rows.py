"""The correspondence between the rows that were given and those that the chains hold."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._errors import InputError
from .._resources import check_memory
from .._types import Floats, Integers
from .copies import estimate_copy_count, find_structural_rows, group_rows
from .limits import MAX_ROWS
from .table import convert_table

MAX_TOTAL_WEIGHT = 2**31 - 1


@dataclass(frozen=True, eq=False)
class RowMap:
    """A given row is fitted as often as its weight says, unless its copies are merged into one row with a frequency."""

    X: Floats  # this and the next are as given
    weights: Integers | None
    sources: Integers  # the given row of each fitted row
    positions: Integers  # the first fitted row of each given row, or -1 if its weight is 0
    frequencies: Integers | None  # of the fitted rows, if copies were merged

    @classmethod
    def build(cls, X: Floats, weights: Integers | None, merges_copies: bool) -> Self | None:
        """Return the map, or None if the fitted rows are the given ones."""
        counts = np.ones(len(X), int) if weights is None else weights
        if merges_copies:
            used = np.flatnonzero(counts)
            groups = used[group_rows(X[used] if weights is not None else X)]
            totals = np.bincount(groups, counts[used], len(X)).astype(int)
            if totals.max() > 1 and (copy_count := estimate_copy_count(X[totals > 0], totals[totals > 0])) > 1:
                return cls._merge_copies(X, weights, used, groups, totals, copy_count)
        if np.all(counts == 1):
            return None
        _check_row_count(int(counts.sum()), X.shape[1])
        return cls(
            X, weights, np.repeat(np.arange(len(X)), counts), np.where(counts, np.cumsum(counts) - counts, -1), None
        )

    @classmethod
    def _merge_copies(
        cls, X: Floats, weights: Integers | None, used: Integers, groups: Integers, totals: Integers, copy_count: float
    ) -> Self:
        """A structural row is repeated in proportion to its count, so that limits and point masses stay detectable."""
        distinct = np.flatnonzero(totals)
        totals, is_structural = totals[distinct], find_structural_rows(X[distinct])
        divisors = np.where(is_structural, min(copy_count, totals[~is_structural].mean()), copy_count)
        repeats = np.round(totals / divisors).clip(1).astype(int)
        _check_row_count(int(repeats.sum()), X.shape[1])
        starts, positions = np.cumsum(repeats) - repeats, np.full(len(X), -1)
        positions[used] = starts[np.searchsorted(distinct, groups)]
        ranks = np.arange(repeats.sum()) - np.repeat(starts, repeats)
        frequencies = np.repeat(totals // repeats, repeats) + (ranks < np.repeat(totals % repeats, repeats))
        return cls(X, weights, np.repeat(distinct, repeats), positions, frequencies)

    def tie_copies(self, labels: Integers) -> Integers:
        """Give every fitted row the label of the first one that comes from the same given row."""
        return labels[self.positions[self.sources]]


def check_weights(sample_weight: Any, row_count: int) -> Integers | None:
    if sample_weight is None:
        return None
    weights = convert_table(sample_weight, "sample_weight")[0]
    if weights.shape != (row_count, 1):
        raise InputError(f"sample_weight must have shape ({row_count},), one per row, not {np.shape(sample_weight)}")
    if np.any(is_invalid := ~((weights >= 0) & (weights == weights.round()))):
        row = int(is_invalid.argmax())
        raise InputError(f"sample_weight must be whole-number frequencies, but row {row} has {weights[row, 0]:g}")
    if not 0 < weights.sum() <= MAX_TOTAL_WEIGHT:
        raise InputError(
            f"sample_weight must have a non-zero weight, and sum to at most {MAX_TOTAL_WEIGHT:,}, but its sum is "
            f"{weights.sum():g}"
        )
    return weights[:, 0].astype(int)


def _check_row_count(row_count: int, column_count: int) -> None:
    if row_count > MAX_ROWS:
        raise InputError(f"sample_weight repeats the table to {row_count:,} rows, but the limit is {MAX_ROWS:,}")
    check_memory("The repeated rows", 48 * column_count * row_count, "Use smaller weights.")
