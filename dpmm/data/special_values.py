"""Detection of the values of a column that are not measurements: censoring limits and point masses."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
lazy from scipy.special import ndtri

from .._types import Floats
from .ties import HEAP_RADIUS, Tabulation, find_heaps, is_mostly_tied, list_neighbors, tile_values

MIN_OTHER_VALUES = 5  # a column with fewer is ordinal, and any of its levels may be the most frequent
MIN_MASS_RATIO = 6  # of an inner value's count to the largest count near it
MIN_TREND_COUNT = 8
MAX_CODES = 3  # adjacent missing-value codes, such as 97, 98 and 99
CODE_PATTERN = re.compile(r"([7-9])\1*|9+[5-8]")
MIN_WINDOW_ROWS, WINDOW_COUNT = 6, 4
MAX_ABRUPT_DISTANCE = 3  # standard deviations, between a substituted value and the limit
# How much more steeply than a censored Gaussian's the density may rise from a limit, with and without the gap to it.
MAX_RISE, MAX_RISE_AFTER_GAP = 2.5, 1.3


@dataclass(frozen=True)
class SpecialValue:
    """A recorded value that has positive probability.

    `column` indexes the modeled columns. `width` is that of the value's rounding interval, or 0 if the column is exact.
    """

    column: int
    value: float
    width: float

    def match(self, cells: Floats) -> NDArray[np.bool_]:
        return np.abs(cells - self.value) <= max(self.width / 2, 4 * np.spacing(abs(self.value)))


@dataclass(frozen=True)
class Limit(SpecialValue):
    """The value that is recorded when the true one is below `threshold` (`side` is -1) or above it (1)."""

    side: int
    threshold: float
    is_declared: bool


def find_special_values(table: Tabulation, column: int) -> list[SpecialValue]:
    """Return the limits and point masses of a column."""
    if len(table.values) < 3:
        return []
    is_mass, limits = np.zeros(len(table.values), bool), {}
    for side in (-1, 1):
        is_mass[np.flatnonzero(~is_mass)[::-side][: _count_codes(table.select(~is_mass), side)]] = True
    is_special = is_mass.copy()
    for side in (-1, 1):
        index, oriented = np.flatnonzero(~is_special)[::-side][0], _orient(table.select(~is_special), side)
        if _has_excess_count(oriented):
            is_special[index] = True
            if (threshold := _find_threshold(oriented)) is not None:
                limits[index] = side, -side * threshold
    is_special[np.flatnonzero(~is_special)[_find_inner_masses(table.select(~is_special))]] = True

    found: list[SpecialValue] = []
    for index in np.flatnonzero(is_special):
        value, width = float(table.values[index]), find_width(table.select(~is_special), table.values[index])
        if index in limits:
            side, threshold = limits[index]
            found.append(
                Limit(column, value, width, side, -side * max(-side * threshold, width / 2 - side * value), False)
            )
        else:
            found.append(SpecialValue(column, value, width))
    return found


def find_width(others: Tabulation, value: float) -> float:
    """Return the step of the column's other values if they show one, but at most their distance from `value`."""
    if len(gaps := np.diff(others.values)) == 0:
        return 0
    if is_mostly_tied(others):
        step = tile_values(others, 0)[1]
    else:
        step = gaps.min() * (others.counts.max() > 1 or np.count_nonzero(gaps < 1.000001 * gaps.min()) > 1)
    return float(min(step, np.abs(others.values - value).min()))


def _orient(table: Tabulation, side: int) -> Tabulation:
    """Reflect the column if necessary, so that the extreme on `side` comes first."""
    return Tabulation(-side * table.values[::-side], table.counts[::-side])


def _count_codes(table: Tabulation, side: int) -> int:
    """Return the number of values at the extreme on `side` that are set apart from the rest as codes are."""
    values, counts = oriented = _orient(table, side)
    cumulative_counts = np.cumsum(counts)
    for count in range(min(MAX_CODES, len(values) - 2), 0, -1):
        codes, rest = -side * values[:count], oriented.select(slice(count, None))
        rank = cumulative_counts[count - 1] + 0.99 * (cumulative_counts[-1] - cumulative_counts[count - 1])
        low, high = values[count], values[np.searchsorted(cumulative_counts, rank)]
        gap, has_enough = low - values[count - 1], len(rest.values) >= MIN_OTHER_VALUES
        is_far = gap >= high - low > 0 and (has_enough or gap > 10 * (high - low))
        has_code_digits = all(map(_has_code_digits, codes))
        is_repeated_outlier = count == 1 and counts[0] > 2 and has_enough and gap > 2 * (high - low)
        # A scale that is symmetric about zero, or that continues below it in equal steps, has no codes.
        is_negative = (
            side < 0 and np.all((codes == codes.round()) & (codes < 0)) and low >= 0 and counts[:count].min() > 2
        )
        is_negative &= gap > 1.5 * np.median(np.diff(rest.values[:10])) and -codes[0] != rest.values[-1]
        if (is_far and (has_code_digits or is_repeated_outlier)) or is_negative:
            return count
        if count > 1 and has_enough and _exceeds_by_ratio(counts[:count].min(), rest.counts[:10].max()):
            return count - 1  # the innermost may be a limit
    return 0


def _has_code_digits(value: float) -> bool:
    return bool(CODE_PATTERN.fullmatch(f"{abs(value):.12g}"))


def _exceeds_by_ratio(count: np.integer, other: np.integer) -> bool:
    return bool(count > MIN_MASS_RATIO * other + 2 * np.sqrt(MIN_MASS_RATIO * other))


def _has_excess_count(table: Tabulation) -> bool:
    """Return whether the first value is more frequent than the trend of the next ones, and than any heap near it."""
    counts = table.counts
    if len(counts) <= MIN_OTHER_VALUES or counts[0] < MIN_WINDOW_ROWS:
        return False
    rest = table.select(slice(1, None))
    heaps = find_heaps(rest)
    heaps = heaps[(rest.values[heaps] - table.values[0] < HEAP_RADIUS * rest.estimate_scale())]
    trend = counts[1] * min(counts[1] / counts[2], 3) if counts[2] >= MIN_TREND_COUNT else 0
    expected = 1.5 * max(*counts[1:4], trend, *rest.counts[heaps])
    return bool(counts[0] > expected + 3.5 * np.sqrt(expected))


def _find_threshold(table: Tabulation) -> float | None:
    """Return the censoring threshold if the density reaches the first value, or else None: it is a point mass.

    The other rows are divided into windows of equal count. Their widths are compared with those that a Gaussian has
    when it is censored at the same quantile. There may be a gap, because half the detection limit is often recorded.
    A value other than zero is seldom structural, so it is a limit whenever the gap is small.
    """
    first, (values, counts) = table.values[0], table.select(slice(1, None))
    total, gaps = table.counts.sum(), np.diff(values)
    window = max(counts.sum() / (3 * WINDOW_COUNT), MIN_WINDOW_ROWS)
    if (window_count := min(WINDOW_COUNT, int(counts.sum() / window) - 1)) < 2:
        return None
    ranks = window * np.arange(window_count + 1)
    edges = np.r_[values[0] - min(gaps[0], values[0] - first) / 2, values + np.r_[gaps, 0] / 2]
    widths = np.diff(np.interp(ranks, np.r_[0, np.cumsum(counts)], edges))
    expected = np.diff(ndtri((table.counts[0] + ranks) / total))
    unit = widths[1:].min() * max(expected[0] / expected[1:].min(), 1)
    rest, spacing = Tabulation(values, counts), gaps[:10].mean()
    gap = edges[0] - first - (spacing / 2 if is_mostly_tied(rest) else 0)
    is_abrupt, distance = widths[0] < MAX_RISE_AFTER_GAP * unit, gap / rest.estimate_scale()
    if first == 0 or _has_code_digits(first):
        is_near = is_abrupt and distance < 1
    else:
        is_near = distance < (MAX_ABRUPT_DISTANCE if is_abrupt else 1)
    if widths[0] + max(gap, 0) < MAX_RISE * unit or is_near:
        return float(edges[0] if is_mostly_tied(rest) else values[0] - spacing if gap > 5 * spacing else first)
    return None


def _find_inner_masses(table: Tabulation) -> list[int]:
    """Return the heaps that are far more frequent than any value near them."""
    if len(table.values) <= MIN_OTHER_VALUES or table.counts.max() < MIN_MASS_RATIO:
        return []
    masses = []
    is_other = np.arange(len(table.counts)) != table.counts.argmax()  # which may hold most of the rows
    radius = HEAP_RADIUS * table.select(is_other).estimate_scale()
    for heap in find_heaps(table):
        neighbors = list_neighbors(table, heap, radius)
        if len(neighbors) < MIN_OTHER_VALUES:
            neighbors = np.argsort(np.abs(table.values - table.values[heap]))[1 : MIN_OTHER_VALUES + 1]
        if _exceeds_by_ratio(table.counts[heap], table.counts[neighbors].max()):
            masses.append(heap)
    return masses
