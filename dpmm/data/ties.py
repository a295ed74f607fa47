"""The interval that each tied value of a column stands for.

A Gaussian's likelihood is unbounded on tied values, so they are treated as interval-censored. An interval reaches
halfway to the nearest values that are about as frequent. That rule needs no common lattice, so it also covers
transformed, twice-rounded and heaped columns.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._types import Floats, Integers

MAX_IQR_DISTANCE = 20  # interquartile ranges from the median, beyond which a value is excluded from the scale
MIN_HEAP_COUNT, MAX_HEAPS = 4, 1000
HEAP_RADIUS = 0.75  # of the column's scale: how far away a heap's neighbors are sought
# An interval is ignored unless it is this share of the column's scale, or its value has this share of the rows.
MIN_WIDTH, MIN_SHARE = 0.02, 0.02


class Tabulation(NamedTuple):
    """A column's distinct values, in increasing order, and their counts."""

    values: Floats
    counts: Integers

    @classmethod
    def from_cells(cls, cells: Floats) -> Self:
        """Values that differ only in their last bits, as 0.1 + 0.2 and 0.3 do, are the same value."""
        ordered = np.sort(cells[~np.isnan(cells)])
        starts = np.flatnonzero(np.diff(ordered, prepend=-np.inf) > 4 * np.spacing(np.abs(ordered)))
        return cls(ordered[starts], np.diff(starts, append=len(ordered)))

    def select(self, indices: slice | NDArray[np.bool_]) -> Tabulation:
        if not isinstance(indices, slice) and indices.all():
            return self
        return Tabulation(self.values[indices], self.counts[indices])

    def find_indices(self, cells: Floats) -> Integers:
        return np.searchsorted(self.values, cells, "right") - 1

    def estimate_scale(self) -> float:
        return estimate_center_and_scale(np.repeat(self.values, self.counts))[1]


class Intervals(NamedTuple):
    margins: Floats  # (n, 2): how far each cell's interval reaches below and above it
    step: float  # the median width if most cells have an interval, and otherwise 0


def estimate_center_and_scale(ordered: Floats) -> tuple[float, float]:
    """Return the median of sorted values, and their standard deviation without outliers; 0 if they are constant."""
    if not len(ordered):
        return 0, 0
    center = (ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2
    if ordered[-1] - ordered[0] <= 4 * np.spacing(abs(center)):
        return center, 0
    deviations = ordered - center
    iqr = deviations[3 * (len(deviations) - 1) // 4] - deviations[len(deviations) // 4]
    iqr = iqr or np.median(np.abs(deviations[deviations != 0]))
    return center, float(deviations[np.abs(deviations) <= MAX_IQR_DISTANCE * iqr].std() or iqr)


def find_intervals(cells: Floats, table: Tabulation, scale: float) -> Intervals | None:
    """Return the intervals of `cells`, whose values other than NaN are in `table`, or None if all are exact."""
    if len(table.values) < 2 or table.counts.max() < 2:
        return None
    margins, step = tile_values(table, scale)
    is_frequent = table.counts >= max(MIN_HEAP_COUNT, MIN_SHARE * table.counts.sum())
    is_coarse = is_mostly_tied(table) and (step >= MIN_WIDTH * scale or is_frequent.any())
    if not is_coarse and table.counts.max() < MIN_HEAP_COUNT:
        return None
    rows = np.flatnonzero(~np.isnan(cells))
    indices = table.find_indices(cells[rows])
    result = np.zeros((len(cells), 2))
    result[rows] = margins[indices]
    if len(heaps := find_heaps(table)):
        # The cells of one value are shuffled, because the table may be sorted by something that matters.
        shuffled = np.random.default_rng(0).permutation(len(rows))
        by_value, stops = rows[shuffled[np.argsort(indices[shuffled], kind="stable")]], np.cumsum(table.counts)
        for heap in heaps:
            for count, pair in _split_heap(table, heap, HEAP_RADIUS * scale):
                result[by_value[stops[heap] - count : stops[heap]]] = pair
    if not is_coarse:
        is_wide = (result[rows].sum(axis=1) >= MIN_WIDTH * scale) & (table.counts[indices] >= MIN_HEAP_COUNT)
        result[rows[~(is_wide | is_frequent[indices])]] = 0
    return Intervals(result, float(np.median(result[rows].sum(axis=1))) * is_coarse) if result.any() else None


def is_mostly_tied(table: Tabulation) -> bool:
    return bool(2 * table.counts[table.counts > 1].sum() >= table.counts.sum())


def tile_values(table: Tabulation, scale: float) -> tuple[Floats, float]:
    """Return each value's margins, from the two adjacent values alone, and the median spacing of the rows."""
    gaps, counts = _get_adjacent_gaps(table.values), table.counts
    nearest = gaps.min(axis=1)
    spacings = np.where(_is_rarer(_get_adjacent_counts(counts), counts[:, None]), np.inf, gaps).min(axis=1)
    spacings = np.where(np.isinf(spacings), nearest, spacings)
    step = float(np.quantile(spacings, 0.5, weights=counts, method="inverted_cdf"))
    # A long gap is an empty range, and says nothing about rounding.
    spacings = np.where(spacings > 2 * step, nearest, spacings)
    limits = np.where(counts < MIN_HEAP_COUNT, step, max(2 * step, HEAP_RADIUS * scale))
    return _compute_margins(gaps, np.minimum(spacings, limits)[:, None]), step


def find_heaps(table: Tabulation) -> Integers:
    """Return the values that are clearly more frequent than both adjacent ones, and are not modes of a lattice."""
    counts, gaps = table.counts, _get_adjacent_gaps(table.values)
    adjacent = _get_adjacent_counts(counts)
    heaps = np.flatnonzero((counts >= MIN_HEAP_COUNT) & _is_rarer(adjacent, counts[:, None]).all(axis=1))
    # Around the mode of a coarsely rounded Gaussian, the log counts are concave for two steps on each side.
    neighbors, sides = (heaps[:, None] + [-1, 1]).clip(0, len(counts) - 1), [0, 1]
    outer_counts = adjacent[neighbors, sides] * (gaps[neighbors, sides] < 1.5 * gaps[heaps])
    is_mode = (
        (outer_counts * counts[heaps, None] <= adjacent[heaps] ** 2).all(axis=1)
        & (gaps[heaps].max(axis=1) < 2 * gaps[heaps].min(axis=1))
        & (adjacent[heaps].sum(axis=1) >= MIN_HEAP_COUNT)
    )
    heaps = heaps[~is_mode]
    return heaps[np.argsort(-counts[heaps], kind="stable")[:MAX_HEAPS]]


def list_neighbors(table: Tabulation, index: int, radius: float) -> Integers:
    """Return the indices of the other values that are within `radius` of value `index`."""
    start, stop = np.searchsorted(table.values, table.values[index] + np.array([-radius, radius]))
    return np.r_[start:index, index + 1 : stop]


def _split_heap(table: Tabulation, heap: int, radius: float) -> Iterator[tuple[int, Floats]]:
    """Yield decreasing numbers of a heap's cells, each with the margins that those cells get instead.

    The ages recorded as 40 include some that were rounded to 10 years, to 5 and to 1. As many cells as the adjacent
    multiples of 5 have get their narrower interval, and so on.
    """
    count, is_outermost = int(table.counts[heap]), True
    neighbors = list_neighbors(table, heap, radius)
    while len(neighbors):
        counts, offsets = table.counts[neighbors], table.values[neighbors] - table.values[heap]
        is_comparable = ~_is_rarer(counts, min(count, int(counts.max())))
        gaps = np.array(
            [np.min(side * offsets, initial=np.inf, where=is_comparable & (side * offsets > 0)) for side in (-1, 1)]
        )
        spacing = gaps.min()
        if is_outermost and counts.max() < MIN_HEAP_COUNT:  # among sparse values, cover as many rows as the heap has
            order = np.argsort(np.abs(offsets))
            is_covered = np.cumsum(counts[order]) - counts[order] < count
            spacing = max(spacing, np.abs(offsets[order[is_covered]]).max())
        yield count, _compute_margins(gaps, spacing)
        neighbors, is_outermost = neighbors[np.abs(offsets) < 0.75 * spacing], False
        if len(neighbors):
            counts = table.counts[neighbors]
            count = min(count, round(counts[~_is_rarer(counts, counts.max())].mean()))


def _compute_margins(gaps: Floats, spacings: Floats | float) -> Floats:
    """Reach halfway across each gap that is close to the spacing, so that intervals tile a transformed lattice."""
    return np.where((gaps > 0.55 * spacings) & (gaps < 1.8 * spacings), gaps, spacings) / 2


def _is_rarer(counts: Integers, reference: Integers | int) -> NDArray[np.bool_]:
    """Return whether counts are under half the reference, or are under 80% of it by more than Poisson noise."""
    return (2 * counts < reference) | (
        (1.25 * counts < reference) & (reference - counts > 4 * np.sqrt(reference + counts))
    )


def _get_adjacent_gaps(values: Floats) -> Floats:
    gaps = np.diff(values, prepend=-np.inf, append=np.inf)
    return np.column_stack([gaps[:-1], gaps[1:]])


def _get_adjacent_counts(counts: Integers) -> Integers:
    return np.column_stack([np.r_[0, counts[:-1]], np.r_[counts[1:], 0]])
