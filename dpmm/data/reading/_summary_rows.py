"""Detection of summary rows at the end of a table, which would otherwise be clustered as observations.

A summary row is recognized by its values, whatever its label or language: they equal a statistic of the rows above,
to the digits that were written. Each match is weighted by the probability that an observation would match by chance.
"""

import re
from collections import Counter
from enum import IntEnum

import numpy as np

from ..._errors import InputError
from ..._types import Floats
from ...datasets import Dataset
from ._numbers import MISSING_TOKENS
from ._table import Column, Table

MAX_FOOTER_ROWS = 12
MIN_BODY_ROWS = 4
MAX_EXAMINED_COLUMNS, MAX_EXAMINED_CELLS = 16, 500_000
MAX_EXAMINED_LABELS, MAX_SINGLETON_FRACTION = 2000, 0.02
# The probability of a chance match below which the table is rejected.
REJECTION_THRESHOLD = 1e-4
# Matches more probable than this are common in discrete, correlated columns, so they do not accumulate as evidence.
MAX_INFORMATIVE_PROBABILITY = 0.1
# The factor for each choice among the statistics, and for each value or row that matches none.
CHOICE_PENALTY = 10
# These labels mark a summary even if its values are stale or cover only some of the rows.
SUMMARY_LABEL = re.compile(
    r"((grand |sub)?totals?|sum|summe|gesamt|mean|average|median|合计|总计|合計)\W*", re.IGNORECASE
)
LABEL_SEARCH_ROWS = 5


class LabelType(IntEnum):
    """The classification of a row's non-measurement cells."""

    ANOMALOUS = 0  # the rows above repeat a few values or patterns, and this row has none of them
    UNIQUE = 1  # a name among other names
    NONE = 2
    REGULAR = 3  # a class or an ID like those of the rows above


# The factor by which each kind of label multiplies a row's probability of being an observation.
LABEL_FACTORS = {LabelType.ANOMALOUS: 1, LabelType.UNIQUE: 0.1, LabelType.NONE: 10, LabelType.REGULAR: 1e4}


def check_summary_rows(table: Table, dataset: Dataset) -> None:
    """Raise InputError if the last rows of `table` summarize the rows above them."""
    row_count = len(table.row_numbers)
    measurements = [
        cells for name, cells in zip(dataset.columns, dataset.X.T, strict=True) if name not in dataset.levels
    ]
    label_columns = [each for each in table.columns if each.name not in dataset.columns or each.name in dataset.levels]
    starts = [
        row
        for column in label_columns
        for row in range(max(row_count - LABEL_SEARCH_ROWS, 0), row_count)
        if SUMMARY_LABEL.fullmatch(str(column.cells[row])) and np.count_nonzero(column.cells == column.cells[row]) == 1
    ]
    if measurements and (start := _find_footer_start(label_columns, measurements)) is not None:
        starts.append(start)
    if starts:
        raise InputError(
            f"row {table.row_numbers[min(starts)]} looks like a summary of the rows above; "
            f"set dataset.footer={row_count - min(starts)} to leave it out, or dataset.footer=0 if it is data"
        )


def _find_footer_start(label_columns: list[Column], columns: list[Floats]) -> int | None:
    """Return the index of the first summary row, or None if chance can explain the last rows."""
    row_count = len(columns[0])
    # A summary row may fill only some columns, so prefer those that have a value in the last row.
    columns = sorted(columns, key=lambda values: bool(np.isnan(values[-1])))
    X = np.column_stack(columns[: np.clip(MAX_EXAMINED_CELLS // row_count, 2, MAX_EXAMINED_COLUMNS)])
    first_start = max(row_count - MAX_FOOTER_ROWS, MIN_BODY_ROWS)
    labels = _classify_labels(label_columns, first_start, row_count)

    best_start, best_probability = None, REJECTION_THRESHOLD
    sorted_columns = [np.sort(values[~np.isnan(values)]) for values in X[:first_start].T]
    for start in range(first_start, row_count):
        bodies = list(map(_insert_sorted, sorted_columns, X[first_start:start].T, strict=True))
        statistics, resolutions = list(map(_compute_statistics, bodies)), list(map(_estimate_resolution, bodies))
        row_probabilities = []
        for row in range(start, row_count):
            present = np.flatnonzero(~np.isnan(X[row])).tolist()
            matches = [_score_matches(X[row, j], bodies[j], statistics[j], resolutions[j]) for j in present]
            label = labels[row - first_start]
            probability = _combine_matches(np.array(matches), label == LabelType.ANOMALOUS)
            # Where rows repeat, another copy matches what they match, however many columns there are.
            if probability < 1 and label != LabelType.ANOMALOUS:
                copy_count = (X[:start, present] == X[row, present]).all(axis=1).sum()
                probability = max(probability, (copy_count - 1) / start)
            row_probabilities.append(probability * LABEL_FACTORS[label])
        # Every further row is another chance to match, so only strong matches accumulate.
        total = np.minimum(np.multiply(row_probabilities, CHOICE_PENALTY), CHOICE_PENALTY).prod() / CHOICE_PENALTY
        is_plausible_start = (
            row_probabilities[0] < 1 / CHOICE_PENALTY or labels[start - first_start] == LabelType.ANOMALOUS
        )
        if is_plausible_start and total < best_probability:
            best_start, best_probability = start, total
    return best_start


def _insert_sorted(body: Floats, values: Floats) -> Floats:
    """Return the sorted union of the sorted `body` and the `values` that are not NaN."""
    values = np.sort(values[~np.isnan(values)])
    return np.insert(body, np.searchsorted(body, values), values)


def _compute_statistics(body: Floats) -> Floats:
    """Return the statistics that spreadsheets and data frame libraries offer, given a column's sorted values."""
    count = len(body)
    padded = body if count > 1 else np.full(2, np.nan)
    lower, median, upper = np.interp(np.array([0.25, 0.5, 0.75]) * (len(padded) - 1), np.arange(len(padded)), padded)
    with np.errstate(all="ignore"):
        mean, population_variance = padded.mean(), padded.var()
        variance = population_variance * len(padded) / (len(padded) - 1)
        deviation = np.sqrt(variance)
        locations = [mean * count, count, mean, median, padded[0], padded[-1], lower, upper]
        dispersions = [
            deviation,
            np.sqrt(population_variance),
            variance,
            population_variance,
            np.sqrt(variance / count),
        ]
        ratios = [deviation / mean, 100 * deviation / mean]
    return np.array([*locations, *dispersions, *ratios, padded[-1] - padded[0], upper - lower])


def _estimate_resolution(body: Floats) -> float:
    """Return the smallest difference between distinct values."""
    differences = np.diff(body)
    return float(differences[differences > 0].min()) if differences.any() else np.inf


def _score_matches(value: float, body: Floats, statistics: Floats, resolution: float) -> Floats:
    """Return, for each statistic, the probability that an observation matches it as closely as `value` does.

    The result is infinite where `value` is not the statistic rounded to the digits that were written.
    """
    decimals = len(np.format_float_positional(value).partition(".")[2])
    errors, tolerance = np.abs(statistics - value), 1e-6 * abs(value)  # the tolerance covers float32 and seven digits
    is_match = errors <= 0.5 * 10.0**-decimals + tolerance
    if not is_match.any():
        return np.full(len(statistics), np.inf)
    if resolution == np.inf:  # a constant column is evidence only through a value that differs from it
        return np.where(is_match, 1 if value == body[0] else 1 / len(body), np.inf)

    radii, body_range = np.where(is_match, errors, 0) + tolerance, body[-1] - body[0]
    field_counts = np.maximum(2 * radii, min(resolution, 10.0**-decimals))
    # An order statistic always equals one value of the body, which is therefore not counted.
    near_counts = np.searchsorted(body, value + radii, "right") - np.searchsorted(body, value - radii) - 1
    neighbors = body[max(np.searchsorted(body, value) - 5, 0) :][:10]
    local_ranges = max(neighbors[-1], value) - min(neighbors[0], value) + field_counts
    densities = np.maximum(len(neighbors) / len(body) / local_ranges, 1 / np.maximum(body_range, local_ranges))
    # Few observations lie outside the range of the body, as a total does.
    tail_factor = 1 / (1 + len(body) * max(value - body[-1], body[0] - value, 0) / body_range)
    return np.where(
        is_match, np.minimum(np.maximum(near_counts / len(body), field_counts * densities) * tail_factor, 1), np.inf
    )


def _combine_matches(matches: Floats, has_anomalous_label: bool) -> float:
    """Return a row's probability of matching by chance, given that of each (column, statistic) pair."""
    if not matches.size:
        return np.inf
    # Either one statistic fills the row, or each column has its own.
    informative = np.where(matches <= MAX_INFORMATIVE_PROBABILITY, matches, np.where(np.isinf(matches), np.inf, 1))
    same_statistic = informative.prod(axis=0).min()
    best_matches = matches.min(axis=1)
    mixed = np.where(np.isinf(best_matches), CHOICE_PENALTY, np.minimum(CHOICE_PENALTY**2 * best_matches, 1)).prod()
    if has_anomalous_label and np.isfinite(same_statistic):
        return same_statistic * REJECTION_THRESHOLD / 2
    return min(same_statistic, mixed) if np.isfinite(same_statistic) or mixed < 1 else np.inf


def _classify_labels(columns: list[Column], start: int, stop: int) -> list[LabelType]:
    """Classify the text cells of each row from `start` to `stop` against those of the rows above."""
    is_unique, is_regular, is_anomalous = np.zeros((3, max(stop - start, 0)), bool)
    for column in columns[:MAX_EXAMINED_COLUMNS] if start < stop else []:
        footer, body = (
            column.to_strings(slice(start, None)),
            column.to_strings(slice(max(start - MAX_EXAMINED_LABELS, 0), start)),
        )
        label_counts = Counter([*body, *footer])
        is_present = np.array([label not in MISSING_TOKENS for label in footer])
        is_new = is_present & [label_counts[label] == 1 for label in footer]
        is_unique |= is_new
        is_regular |= is_present & ~is_new
        patterns = Counter(map(_get_pattern, body))
        is_new_pattern = np.array([_get_pattern(label) not in patterns for label in footer])
        # Any single word has the pattern of a summary's label, so only patterns with digits are evidence of data.
        is_regular |= is_new & ~is_new_pattern & ["0" in _get_pattern(label) for label in footer]
        for counts, is_unseen in ((Counter(body), is_new), (patterns, is_new & is_new_pattern)):
            # The fraction of singletons is the Good–Turing estimate of the probability of an unseen value.
            if list(counts.values()).count(1) <= MAX_SINGLETON_FRACTION * len(body):
                is_anomalous |= is_unseen
    label_types = np.select(
        [is_regular, is_anomalous, is_unique],
        [LabelType.REGULAR, LabelType.ANOMALOUS, LabelType.UNIQUE],
        LabelType.NONE,
    )
    return list(map(LabelType, label_types.tolist()))


def _get_pattern(label: str) -> str:
    """Reduce a label to its runs of letters and digits: `S001` and `Plot 12` both become `a0`."""
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", re.sub(r"[\W_]+", "", label)))
